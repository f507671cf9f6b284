"""Finding a model by path, hub name or URL. It is fetched once, while planning, so workers never race for it."""

import re
from collections.abc import Sequence
from pathlib import Path

from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store

_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*(/[\w.-]+)?)(@(?P<revision>[\w.-]+))?(/(?P<file>.+))?")
_FILE_SUFFIXES = {".bin", ".ftz", ".json", ".model", ".txt"}


def locate_model(reference: str, base: Path, store: Store, files: str | Sequence[str]) -> Path:
    """`reference` is a path, `https://...#sha256=HEX`, or `owner/name[@revision][/file]` on the Hugging Face hub.

    `files` names the one file wanted from a folder or repository, or lists patterns to get a folder of several.
    """
    local = base / Path(reference).expanduser()
    if local.is_dir() and isinstance(files, str):
        local /= files
    if local.exists():
        return local

    # The store keeps to the commit that it first fetched, so that a new one on the hub never changes a corpus.
    name = digest(reference, files)
    pinned, cached = store.vault.get(f"pins/{name}"), store.local.record(f"cache/models/{name}")
    commit = pinned or _commit_of(cached)
    hub = _HUB_NAME.fullmatch(reference)
    if cached and Path(cached).exists() and _commit_of(cached) == commit:
        path = Path(cached)
    elif reference.startswith(("http://", "https://")):
        path = _download(reference)
    elif hub and Path(hub["repo"]).suffix not in _FILE_SUFFIXES and not (base / hub["repo"]).exists():
        path = _from_hub(hub["repo"], commit or hub["revision"], hub["file"] or files)
    else:
        raise RecipeError(f"the model {local} does not exist")
    if not pinned and (commit := _commit_of(str(path))):
        store.vault.put(f"pins/{name}", commit)
    if cached != str(path):
        store.local.put_record(f"cache/models/{name}", str(path))
    return path


def _commit_of(path: str | None) -> str | None:
    """The hub's client keeps each commit's files in a folder of its name."""
    found = re.search(r"/snapshots/([0-9a-f]{40})(/|$)", Path(path or "").as_posix())
    return found[1] if found else None


def _download(reference: str) -> Path:
    import pooch

    url, _, checksum = reference.partition("#sha256=")
    if not re.fullmatch("[0-9a-fA-F]{64}", checksum):
        raise RecipeError(f"a model's URL must end in its checksum: {url}#sha256=<64 hex digits>")
    try:
        return Path(pooch.retrieve(url, f"sha256:{checksum}", fname=checksum, path=pooch.os_cache("curate")))
    except (OSError, ValueError) as error:
        raise CurateError(f"cannot fetch the model {url} (download it and give its path instead): {error}") from error


def _from_hub(repository: str, revision: str | None, files: str | Sequence[str]) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        if isinstance(files, str):
            return Path(hf_hub_download(repository, files, revision=revision))
        return Path(snapshot_download(repository, revision=revision, allow_patterns=list(files)))
    except Exception as error:  # The client lets its HTTP library's errors through beside its own.
        message = f"'{repository}' is not a local path, and cannot be fetched from the Hugging Face hub: {error}"
        raise CurateError(message) from error
