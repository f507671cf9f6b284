"""Where an export goes: a folder or an fsspec URL, in which a failed export leaves things as they were."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import IO, Any

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem, make_path_posix

from curation_assets.io.credentials import conceal
from curation_assets.resources.errors import CurateError, RecipeError

CARD = "README.md"

_OURS = re.compile(r"README\.md|data/[\w-]+/train-\d+\.(parquet|jsonl\.gz)")
_ASIDE = ".unfinished"


@dataclass(frozen=True)
class Destination:
    url: str
    prefix: str = ""

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        with self._reached() as (files, root):
            path = f"{root}/{self.prefix}{name}"
            _make_parent(files, path)
            with files.open(path, "wb") as file:
                yield file

    @contextmanager
    def filled(self, overwrite: bool) -> Iterator["Destination"]:
        """Gives the place to write to. An earlier export stays whole until the new one is."""
        if self.url.lower().startswith(("http://", "https://")):
            raise RecipeError("a web address cannot be written to: name a folder, or a URL such as s3://bucket/corpus")
        with self._reached() as (files, root):
            if files.isfile(root):
                raise RecipeError("the destination is a file: name a folder")
            if not overwrite and any(not name.startswith(".") for name in self._names()):
                raise RecipeError("the destination is not empty: name another, or replace an export with --overwrite")
            if CARD in self._ours() and files.cat_file(f"{root}/{CARD}", start=0, end=3) != b"---":
                raise RecipeError(f"the destination's {CARD} is not a dataset card, so it is not replaced")
            place = replace(self, prefix=f"{_ASIDE}/" * bool(self._ours()))
            place._clear()
        try:
            yield place
        except BaseException:
            with suppress(CurateError):
                place._clear()
            raise
        if place != self:
            self._replace_with(place)

    def _replace_with(self, place: "Destination") -> None:
        """The card goes first and comes last, so that a half-replaced export has none."""
        self._clear()
        with self._reached() as (files, root):
            for name in reversed(place._ours()):
                aside, path = f"{root}/{place.prefix}{name}", f"{root}/{name}"
                _make_parent(files, path)
                # Elsewhere, `mv` would read the paths as globs.
                (files.mv if isinstance(files, LocalFileSystem) else files.cp_file)(aside, path)
        place._clear()

    def _clear(self) -> None:
        """Only files of the names that an export writes are ever removed."""
        with self._reached() as (files, root):
            for name in self._ours():
                files.rm_file(f"{root}/{self.prefix}{name}")
            if self.prefix and isinstance(files, LocalFileSystem) and not self._names():
                with suppress(FileNotFoundError):
                    files.rm(f"{root}/{_ASIDE}", recursive=True)

    def _ours(self) -> list[str]:
        return sorted(filter(_OURS.fullmatch, self._names()))

    def _names(self) -> list[str]:
        with self._reached() as (files, root):
            files.invalidate_cache()  # Workers write through clients of their own.
            folder = f"{root}/{self.prefix}"
            return [path.removeprefix(folder) for path in files.find(folder)]

    @contextmanager
    def _reached(self) -> Iterator[tuple[Any, str]]:
        try:
            files, root = url_to_fs(self.url) if "://" in self.url else (LocalFileSystem(), make_path_posix(self.url))
        except (ImportError, ValueError) as error:
            raise RecipeError(f"cannot write to this kind of URL: {error}") from None
        try:
            yield files, root.rstrip("/")
        except (CurateError, MemoryError):
            raise
        except Exception as error:  # Each file system has errors of its own.
            raise CurateError(f"cannot write the export: {conceal(str(error) or type(error).__name__)}") from error


def _make_parent(files: Any, path: str) -> None:
    if not hasattr(files, "split_path"):  # An object store has no folders, and would make a misspelt bucket.
        files.makedirs(path.rpartition("/")[0], exist_ok=True)
