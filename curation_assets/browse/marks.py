"""Documents that a reader has marked good or bad, in two files that a classifier can name as its examples.

A mark belongs to a text, and is known by the hash of that as it was extracted. Keys and default ids are only places in
a file, where another document may stand tomorrow.
"""

from pathlib import Path

import orjson
from filelock import FileLock

from curation_assets.io.examples import MARKS, marked_files
from curation_assets.lineage.viewer import Shown
from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError

_HASH = "extracted_hash"


class Marks:
    def __init__(self, recipe: Path, lock: Path) -> None:
        """`curate browse` and `curate ui` may both be serving, and take turns by the `lock`."""
        self.files = marked_files(recipe)
        self._lock = lock

    def by_hash(self) -> dict[str, str]:
        """Hashes are strings here, since many readers of JSON would round them."""
        return {text_hash: kind for kind in MARKS for text_hash, _ in self._lines(kind)}

    def set(self, document: Shown, text_hash: int, mark: str | None) -> None:
        """None takes a mark away. All other lines stay as they are, also those that the user wrote."""
        if mark and not document.text.strip():
            raise CurateError("this document has no text for a classifier to learn from")
        new = orjson.dumps({_HASH: str(text_hash), "id": document.id, "url": document.url, "text": document.text})
        with FileLock(self._lock):
            before = {kind: self._lines(kind) for kind in MARKS}
            # The new mark is written before the old one goes, so that no failure leaves neither.
            for kind in sorted(MARKS, key=lambda kind: kind != mark):
                others = [line for known, line in before[kind] if known != str(text_hash)]
                if kind == mark or len(others) < len(before[kind]):
                    lines = [*others, new.decode()] if kind == mark else others
                    self._write(kind, "".join(f"{line}\n" for line in lines))

    def _write(self, kind: str, text: str) -> None:
        try:
            locations.write(self.files[kind].resolve(), text.encode(), sync=True)
        except OSError as error:
            raise CurateError(f"cannot write {self.files[kind]}: {error.strerror}") from None

    def _lines(self, kind: str) -> list[tuple[str, str]]:
        """Each with the hash of its text."""
        path = self.files[kind]
        try:
            lines = path.read_text("utf-8-sig").split("\n") if path.exists() else []
            return [(str(dict(orjson.loads(line)).get(_HASH)), line) for line in lines if line.strip()]
        except (ValueError, TypeError) as error:
            raise CurateError(f"{path} is no longer JSON Lines in UTF-8, so it is left as it is: {error}") from None
