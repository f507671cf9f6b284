"""A user's own changes to the text, which are stored as edits like any others."""

import ast
import re
from typing import Any

import polars as pl

from curation_assets.engine.flow import Flow
from curation_assets.resources.errors import CurateError
from curation_assets.stages.custom.functions import UserFunction, user_function
from curation_assets.stages.custom.settings import Transform
from curation_assets.text.edits import collect_edits, edits_between


def declare_transform(flow: Flow, name: str, transform: Transform) -> None:
    options: dict[str, Any] = {"text": name, "name": f"{name}_transform", "version": 1}
    if transform.function is None:
        flow.edit(replacements, {"pattern": transform.pattern, "replacement": transform.replacement}, **options)
        return
    function, definition = user_function(flow, transform.function, transform, f"sources.{flow.name}.transforms.{name}")
    flow.edit(
        own_edits,
        {"function": function},
        columns=["text", *function.columns],
        description=ast.get_docstring(definition) or f"Your own transform `{name}`.",
        shown=function.shown,
        **options,
    )


def own_edits(documents: pl.DataFrame, function: UserFunction) -> pl.DataFrame:
    texts: list[str] = []
    for ids, result in list(function.results(documents)):
        result = [result] if isinstance(result, str) or not hasattr(result, "__iter__") else list(result)
        if len(result) != len(ids):
            raise CurateError(f"{function.reference} returned {len(result):,} texts for {len(ids):,} documents")
        for document, text in zip(ids, result, strict=True):
            if not isinstance(text, str):
                raise CurateError(
                    f"{function.reference} returned {text!r:.60} for the document {document}: return its text, "
                    "changed or not, or an empty one to drop it"
                )
        texts += result
    try:
        return edits_between(documents["text"], texts).to_frame()
    except UnicodeEncodeError as error:
        raise CurateError(f"{function.reference} returned a text that is not Unicode: {error}") from None


def replacements(documents: pl.DataFrame, pattern: str, replacement: str) -> pl.DataFrame:
    """Edits that replace each match of a regular expression."""
    find, column = re.compile(pattern).finditer, []
    for text in documents["text"].to_list():
        edits, done, offset = [], 0, 0
        for match in find(text):
            start = offset + len(text[done : match.start()].encode())
            done, offset = match.end(), start + len(match[0].encode())
            if (new := match.expand(replacement) if "\\" in replacement else replacement) != match[0]:
                edits.append({"start": start, "end": offset, "replacement": new})
        column.append(edits)
    return collect_edits(column).to_frame()
