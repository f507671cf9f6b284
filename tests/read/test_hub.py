import hashlib
import io
import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import polars as pl
import pytest

from curation_assets.io.files import open_file
from curation_assets.io.listing import list_files
from curation_assets.resources.errors import CurateError

ROUTE = re.compile(r"(?:/api)?/datasets/org/set/(revision|tree|resolve)/([^/]+)/?(.*)")


class Hub(BaseHTTPRequestHandler):
    """The hub's three routes for a dataset. `server.refusals` are the next answers on each."""

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        route, revision, path = map(unquote, ROUTE.fullmatch(url.path).groups())
        server.requests.append((route, self.headers.get("Authorization")))
        if server.refusals.get(route):
            return self.answer(b"", *server.refusals[route].pop(0))
        commit = server.refs.get(revision, revision)
        if commit not in server.commits:
            return self.answer(b"", 404, {"X-Error-Code": "RevisionNotFound"})
        files = server.commits[commit]
        if route == "revision":
            return self.answer(json.dumps({"sha": commit}).encode())
        if route == "tree":
            return self.tree(files, path, url)
        start, size = int(self.headers.get("Range", "bytes=0-")[6:-1]), len(files[path])
        headers = {"ETag": f'"{len(server.requests)}"', "Content-Range": f"bytes {start}-{size - 1}/{size}"}
        return self.answer(files[path][start:], 206, headers)

    def tree(self, files, folder, url):
        query, entries = parse_qs(url.query), {}
        for name, content in files.items():
            entries[name] = {"type": "file", "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            entries |= {name[: slash.start()]: {"type": "directory"} for slash in re.finditer("/", name)}
        below = re.escape(folder and f"{folder}/") + (".+" if query["recursive"] == ["true"] else "[^/]+")
        found = [{"path": name} | entry for name, entry in entries.items() if re.fullmatch(below, name)]
        start = int(query.get("cursor", [0])[-1])
        link = {"Link": f'<{self.server.url}{self.path}&cursor={start + 1000}>; rel="next"'}
        page = json.dumps(found[start : start + 1000]).encode()
        self.answer(page, 200 if found else 404, link if found[start + 1000 :] else {})

    def answer(self, body, status=200, headers=None):
        self.send_response(status)
        for header in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.options = {"endpoint": server.url, "token": False}
        server.commits = {"c1": {"data/a.jsonl": b"one"}, "c2": {"data/a.jsonl": b"two"}}
        server.refs = {"v1": "c1", "refs/convert/parquet": "c1", "main": "c2"}
        server.requests, server.refusals, server.handle_error = [], {}, lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def listed(hub, path="/data/*.jsonl"):
    return list_files(f"hf://datasets/org/set{path}", options=hub.options).get(None, [])


def content(hub, file):
    with open_file(file, hub.options) as stream:
        return stream.read()


@pytest.mark.parametrize("path", ["", "/", "/data", "/data/*.jsonl", "/data/a.jsonl", "/**/*.jsonl"])
def test_files_are_read_at_the_commit_that_was_listed(hub, path):
    files = [file for revision in ("@v1", "@refs/convert/parquet", "") for file in listed(hub, revision + path)]
    hub.refs["main"] = "c1"
    assert [content(hub, file) for file in files] == [b"one", b"one", b"two"]
    assert files[0].stamp == hashlib.sha1(b"one").hexdigest()
    assert listed(hub, "/nothing/*") == listed(hub, "/data/b.jsonl") == []


def test_many_folders_take_few_requests(hub):
    hub.commits["c2"] = {f"data/{n}/train/0.jsonl": b"" for n in range(600)}
    assert len(listed(hub, "/data/*/train/*.jsonl")) == 600
    assert [route for route, _ in hub.requests] == ["revision", "tree", "tree"]


def test_a_large_parquet_file_is_fetched_once(hub, bench, monkeypatch):
    monkeypatch.setattr("curation_assets.stages.read.tasks.PARQUET_SHARE_BYTES", 2**18)
    chance, table = random.Random(0), io.BytesIO()
    rows = pl.DataFrame({"id": range(3000), "text": [chance.randbytes(1000).hex() for _ in range(3000)]})
    rows.write_parquet(table, compression="uncompressed", row_group_size=400)
    hub.commits["c2"] = {"a.parquet": table.getvalue()}
    source = {"path": "hf://datasets/org/set/*.parquet", "preset": "none", "storage_options": hub.options}
    bench.recipe(sources={"web": source}).run("documents")
    routes = [route for route, _ in hub.requests]
    assert routes[:2] == ["revision", "tree"] and routes[2:] == ["resolve"] * len(routes[2:]) and len(routes) <= 6


def test_the_rate_limit_is_waited_out(hub, pauses):
    limit = 429, {"RateLimit": '"api";r=0;t=211', "RateLimit-Policy": '"fixed window";"api";q=500;w=300'}
    hub.refusals = {route: [limit] for route in ("revision", "tree", "resolve")}
    assert content(hub, *listed(hub)) == b"two" and pauses == [211] * 3


@pytest.mark.parametrize(
    ("route", "status", "code", "message"),
    [
        ("resolve", 401, "GatedRepo", "gated: accept its terms"),
        ("resolve", 403, "GatedRepo", "gated: accept its terms"),
        ("revision", 401, "", "private or does not exist.*HF_TOKEN"),
        ("revision", 404, "RepoNotFound", "private or does not exist"),
        ("revision", 404, "RevisionNotFound", "no such revision"),
    ],
)
def test_a_refusal_names_its_cause_at_once(hub, pauses, monkeypatch, route, status, code, message):
    monkeypatch.setenv("MY_TOKEN", "hunter2")
    hub.options["token"], hub.refusals[route] = "${MY_TOKEN}", [(status, {"X-Error-Code": code})]
    with pytest.raises(CurateError, match=message) as refusal:
        content(hub, *listed(hub))
    assert not pauses and "hunter2" not in str(refusal.value)
    assert {token for _, token in hub.requests} == {"Bearer hunter2"}
