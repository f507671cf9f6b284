import hashlib
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from upath import UPath

from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.models import locate_model
from curation_assets.resources.store import Store

CHECKSUM = hashlib.sha256(b"weights").hexdigest()


@pytest.fixture
def locate(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return partial(locate_model, base=tmp_path, store=Store(tmp_path / "data"), files="model.bin")


@pytest.fixture
def publisher(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/model.bin").write_bytes(b"weights")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_url_is_fetched_once(locate, publisher, tmp_path):
    reference = f"{publisher}/model.bin#sha256={CHECKSUM}"
    assert locate(reference).read_bytes() == b"weights"
    (tmp_path / "site/model.bin").unlink()
    assert locate(reference).read_bytes() == b"weights"


@pytest.mark.parametrize(
    "ending, expected",
    [
        ("model.bin", "must end in its checksum"),
        (f"model.bin#sha256={'0' * 64}", "does not match"),
        (f"x#sha256={CHECKSUM}", "404"),
    ],
)
def test_a_model_that_cannot_be_trusted_or_fetched_is_an_error(locate, publisher, ending, expected):
    with pytest.raises(CurateError, match=expected):
        locate(f"{publisher}/{ending}")


@pytest.mark.parametrize("reference", ["models/lid.176.ftz", "./model", "/nowhere/model"])
def test_a_missing_file_is_not_sought_on_the_hub(locate, reference):
    with pytest.raises(RecipeError, match="does not exist"):
        locate(reference)


class Hub(BaseHTTPRequestHandler):
    """Any file of any repository, whose content is the commit that was asked for."""

    def do_HEAD(self):
        self.commit = self.path.split("/")[-2].replace("main", self.server.main)
        self.send_response(200)
        for header in ("X-Repo-Commit", self.commit), ("ETag", f'"{self.commit}"'), ("Content-Length", 40):
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.commit.encode())


def test_every_machine_gets_the_commit_that_the_store_first_fetched(tmp_path, monkeypatch):
    def fetch(machine, store):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / machine))
        client = partial(download, endpoint=f"http://127.0.0.1:{hub.server_port}", cache_dir=tmp_path / machine)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", client)
        return locate_model("owner/model", tmp_path, Store(UPath(f"memory://{tmp_path}/{store}")), "a.bin").read_text()

    download = huggingface_hub.hf_hub_download
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        hub.main = first = "a" * 40
        assert fetch("one", "shared") == first
        hub.main = "b" * 40
        assert [fetch("two", "new"), fetch("two", "shared"), fetch("one", "shared")] == [hub.main, first, first]
        hub.shutdown()
