import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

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
