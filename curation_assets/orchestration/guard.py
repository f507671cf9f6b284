"""`python guard.py COMMAND...` runs the command until standard input closes, and then ends all of its processes.

The kernel closes a pipe however its writer ends, so the servers outlive not even a `kill -9` of `curate ui`.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_PATIENCE_SECONDS = 20


def guard(command: list[str]) -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # An ignored signal would stay ignored in the command.
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def send(number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, number)

    def stop() -> None:
        os.read(0, 1)
        send(signal.SIGINT)
        time.sleep(_PATIENCE_SECONDS)
        send(signal.SIGKILL)

    threading.Thread(target=stop, daemon=True).start()
    try:
        return server.wait()
    finally:
        send(signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(guard(sys.argv[1:]))
