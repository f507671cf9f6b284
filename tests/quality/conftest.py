import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fasttext
import numpy as np
import pytest

COMMON = ["the", "of", "and", "to", "in", "is", "that", "with", "for", "it", "as", "on", "be", "have"]
TOPICS = {
    "science": [
        "cell",
        "energy",
        "theorem",
        "orbit",
        "enzyme",
        "proof",
        "atom",
        "climate",
        "fossil",
        "neuron",
        "prime",
        "acid",
    ],
    "shop": [
        "cart",
        "sale",
        "coupon",
        "shipping",
        "price",
        "order",
        "discount",
        "brand",
        "checkout",
        "offer",
        "stock",
        "gift",
    ],
}


@pytest.fixture(scope="session")
def write_texts():
    """Distinct texts, in which the given share of the topical words is about science and the rest about shopping."""

    def write(count, science, seed=0, words=60):
        random = np.random.default_rng([seed, count])
        pool = [*COMMON, *TOPICS["science"], *TOPICS["shop"]]
        texts = []
        for share in np.broadcast_to(science, count):
            chances = np.array([1 / 28] * 14 + [share / 24] * 12 + [(1 - share) / 24] * 12)
            texts.append(" ".join(random.choice(pool, words, p=chances)) + ".")
        return texts

    return write


@pytest.fixture(scope="session")
def pretrained(write_texts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    lines = [
        f"__label__{name} {text}\n" for name, share in (("hq", 0.8), ("cc", 0.2)) for text in write_texts(50, share)
    ]
    (folder / "lines").write_text("".join(np.random.default_rng(0).permutation(lines)))
    fasttext.train_supervised(str(folder / "lines"), lr=0.5, thread=1, verbose=0).save_model(str(folder / "model.bin"))
    return {"kind": "fasttext", "model": str(folder / "model.bin"), "label": "hq"}


class ChatServer(ThreadingHTTPServer):
    """Speaks the chat completions protocol. `script(prompt)` gives the answer, or (status, body) for a fault."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ChatHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = str.upper
        self.prompts, self.requests, self.headers = [], [], []
        self.busy = self.busiest = self.pause = 0
        self.lock = threading.Lock()

    @staticmethod
    def completion(text, finish="stop"):
        message = {"role": "assistant", "content": text}
        return 200, {"object": "chat.completion", "choices": [{"message": message, "finish_reason": finish}]}


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        with server.lock:
            server.prompts.append(prompt)
            server.requests.append(request)
            server.headers.append({name.lower(): value for name, value in self.headers.items()})
            server.busy += 1
            server.busiest = max(server.busiest, server.busy)
            reply = server.script(prompt)
        time.sleep(server.pause)
        with server.lock:
            server.busy -= 1
        status, body = server.completion(reply) if isinstance(reply, str) else reply
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def chat():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
