"""Which files of a repository are prose. There a line is a paragraph, so limits on line length say nothing."""

import orjson
import polars as pl

from curation_assets.io.repositories.languages import PROSE, programming_language

# Ours, and those of The Stack, StarCoder's data, RedPajama and Dolma.
_PATH_FIELDS = ("path", "max_stars_repo_path", "file_path", "filename")


def are_prose(documents: pl.DataFrame) -> pl.Series:
    """By the path in each document's `fields`, or else by its `file`."""

    def is_prose(file: str | None, fields: str | None) -> bool:
        values = orjson.loads(fields or "{}")
        holders = [each for each in (values, values.get("metadata"), values.get("meta")) if isinstance(each, dict)]
        paths = (holder.get(name) for holder in holders for name in _PATH_FIELDS)
        return programming_language(next((path for path in paths if isinstance(path, str)), file or "")) in PROSE

    return pl.Series([is_prose(*row) for row in documents.select("file", "fields").iter_rows()], dtype=pl.Boolean)
