"""Whole documents, at random or by a condition."""

import re
from dataclasses import dataclass
from typing import Any

from curation_assets.engine.conditions import holds
from curation_assets.lineage.display import Displayed, DisplayedList, Rows
from curation_assets.lineage.lookup import locate_keys
from curation_assets.lineage.search import Among
from curation_assets.lineage.viewer import Shown, Viewer, with_masks
from curation_assets.lineage.views import answering
from curation_assets.recipe.sql import checked_sql, names_in
from curation_assets.resources.errors import RecipeError

_SHARED = "source, snapshot, id, url, domain"


@dataclass(frozen=True, repr=False)
class ShownDocument(Shown, Displayed):
    def rows(self) -> Rows:
        yield self.id, f"{self.stage}: {self.reason}" if self.stage else "kept"
        yield "url", self.url
        yield from (("", line) for line in self.text.splitlines())


def show(viewer: Viewer, where: str | None, among: Among, count: int, seed: int) -> DisplayedList[ShownDocument]:
    """A kept text is as the corpus has it. A dropped one is as extracted, with personal data masked."""
    try:
        condition = checked_sql(where or "true")
    except ValueError as error:
        raise RecipeError(f"--where: {error}") from None
    named, rows = names_in(condition), "decisions d"
    with answering(viewer, "FROM decisions LIMIT 0") as empty:
        beyond = named - set(empty.columns)
    if beyond:
        rows += f" JOIN (SELECT * EXCLUDE ({_SHARED}) FROM signals) USING (key)"
    if "text" in named:  # On the left, since a join holds its right side in memory.
        rows = f"(SELECT key, text FROM documents) JOIN ({rows}) USING (key)"
    population = {"kept": "kept", "dropped": "NOT kept", "all": "true"}[among]
    query = f"SELECT key FROM {rows} WHERE {population} AND {holds(condition)} ORDER BY hash(key, {seed:d})"
    found: list[Any] = []
    is_clean = among == "kept" and viewer.is_corpus_clean
    hidden = set() if is_clean else set(viewer.hidden)
    try:
        with answering(viewer, f"{query} LIMIT {count + len(hidden):d}") as keys:
            chosen = [key for (key,) in keys.fetchall() if key not in hidden][:count]
    except RecipeError as error:  # DuckDB would go on to quote our own query.
        cause = re.sub(r"^[\w ]+ Error: | in FROM clause!|(?s:\n+LINE .*)", "", str(error))
        raise RecipeError(f"--where: {cause}") from None
    shown = viewer.read(locate_keys(viewer.version, chosen), masked=False) if chosen else {}
    for document in (shown[key] for key in chosen if key in shown):
        found += with_masks([document]) if document.stage else [document]
    return DisplayedList(ShownDocument(**vars(document)) for document in found)
