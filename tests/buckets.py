"""A real S3 server on loopback, which counts its requests and can be made to refuse some."""

import logging
import random
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"
DENIED = "403 Forbidden", b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


class Bucket:
    url = "s3://corpus"

    def __init__(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends
        from moto.server import DomainDispatcherApplication, create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.requests, self.refused, self.busy_share = Counter(), 0, 0
        self.refusal = lambda request: None
        self._chance, self._one_at_a_time = random.Random(0), threading.Lock()
        self._application = DomainDispatcherApplication(create_backend_app)
        self.backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self.backend.create_bucket("corpus", "us-east-1")
        self.server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server.port}",
            "AWS_ACCESS_KEY_ID": "dummy-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/nonexistent",
            "AWS_SHARED_CREDENTIALS_FILE": "/nonexistent",
            "no_proxy": "127.0.0.1",
        }

    def _answer(self, request, respond):
        # moto's objects are not safe for threads, and its put-if-absent would not be atomic.
        with self._one_at_a_time:
            self.requests["LIST" if "list-type" in request["QUERY_STRING"] else request["REQUEST_METHOD"]] += 1
            if refusal := self.refusal(request):
                respond(refusal[0], [("Content-Type", "application/xml")])
                return [refusal[1]]
            if self._chance.random() < self.busy_share:
                self.refused += 1
                respond("503 Slow Down", [("Content-Type", "application/xml")])
                return [SLOW_DOWN]
            return list(self._application(request, respond))

    def put(self, key, content):
        self.backend.put_object("corpus", key, content)

    def files(self):
        return {name: key.value for name, key in self.backend.get_bucket("corpus").keys.items()}


@contextmanager
def serving(cache):
    """`cache` stands for this machine's cache folder. Processes that start inside the block find the server."""
    from s3fs import S3FileSystem

    bucket = Bucket()
    threading.Thread(target=bucket.server.serve_forever, daemon=True).start()
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (bucket.environment | {"XDG_CACHE_HOME": str(cache)}).items():
                patch.setenv(name, value)
            S3FileSystem.clear_instance_cache()
            yield bucket
    finally:
        S3FileSystem.clear_instance_cache()
        bucket.server.shutdown()
        bucket.backend.reset()
