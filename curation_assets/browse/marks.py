"""Documents that a reader has marked good or bad, in two files that a classifier can name as its examples."""

import threading
from pathlib import Path
from typing import Any

import orjson

from curation_assets.lineage.viewer import Shown
from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError

KINDS = ("good", "bad")


class Marks:
    def __init__(self, recipe: Path) -> None:
        self.files = {kind: recipe.with_name(f"marked-{kind}.jsonl") for kind in KINDS}
        self._writing = threading.Lock()

    def by_key(self) -> dict[str, str]:
        """Keys are strings here, since many readers of JSON would round them."""
        return {str(record.get("key")): kind for kind in KINDS for record in self._records(kind)}

    def set(self, document: Shown, mark: str | None) -> None:
        """None takes a mark away."""
        new = {"key": str(document.key), "id": document.id, "url": document.url, "text": document.text}
        with self._writing:
            for kind, path in self.files.items():
                before = self._records(kind)
                after = [record for record in before if record.get("key") != new["key"]] + [new] * (kind == mark)
                if after != before:
                    locations.write(path, b"".join(orjson.dumps(record) + b"\n" for record in after), sync=True)

    def _records(self, kind: str) -> list[dict[str, Any]]:
        path = self.files[kind]
        lines = path.read_text("utf-8-sig").split("\n") if path.exists() else []
        try:
            return [dict(orjson.loads(line)) for line in lines if line.strip()]
        except (ValueError, TypeError) as error:
            raise CurateError(f"{path} is no longer JSON Lines, so it is left as it is: {error}") from None
