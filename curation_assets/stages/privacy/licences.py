"""The stage that keeps only documents under an allowed licence."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import orjson
import polars as pl
from pydantic import Field

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import Rule
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.io.fields import lookup
from curation_assets.recipe.settings import Settings

_USUAL_FIELDS = ("license", "licence", "licenses", "licences", "metadata.license", "meta.license")
_CREATIVE_COMMONS = r"\S*creativecommons\.org/(?:licenses|publicdomain)/([a-z+-]+)(?:/(\d\.\d))?\S*"
_DEDICATIONS = {"zero": "CC0", "mark": "CC-PDM", "publicdomain": "CC-PDDC"}


class Licences(Settings):
    """Keep only documents whose licence is allowed."""

    allow: tuple[str, ...] = Field(min_length=1)
    """SPDX names, in any case. A name without a version, such as `CC-BY`, allows all its versions, but not
    `CC-BY-NC`."""

    field: str | None = None
    """The field with a name, an SPDX expression or a list of names; `a.b` is nested. By default, `license` and its
    usual variants."""

    links: bool = True
    """Where that field is empty, take the page's most authoritative Creative Commons link."""

    unknown: Literal["drop", "keep"] = "drop"
    """What becomes of a document that states no licence."""


def _spdx(link: re.Match[str]) -> str:
    terms = link[1].lower().replace("nd-nc", "nc-nd")
    return "-".join(filter(None, [_DEDICATIONS.get(terms, f"CC-{terms.upper()}"), link[2]]))


def expression(value: Any) -> str | None:
    """A field's value as one SPDX expression. All of a list of licences must be allowed."""
    if isinstance(value, list):
        terms = list(dict.fromkeys(filter(None, map(expression, value))))
        return " AND ".join(f"({term})" if " " in term and len(terms) > 1 else term for term in terms) or None
    if not isinstance(value, str):
        return None
    return re.sub(_CREATIVE_COMMONS, _spdx, value.strip()[:1000], flags=re.IGNORECASE) or None


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "-", name.strip().lower())


def is_allowed(licence: str, allow: Sequence[str]) -> bool:
    """An exception (`WITH ...`) only grants more, so the licence before it decides."""
    allowed = "|".join(re.escape(_plain(name)) for name in allow)
    version = r"(?:-v?\d+(?:\.\d+)*)?(?:-only|-or-later|\+)?"

    def holds(term: str) -> bool:
        return term.strip() == "\1" or bool(re.fullmatch(f"(?:{allowed}){version}(?:-with-.*)?", _plain(term)))

    def flat(terms: str) -> bool:
        return any(all(map(holds, re.split("(?i) and ", choice))) for choice in re.split("(?i) or (?!later)", terms))

    licence, brackets = licence.replace("\1", ""), 1
    while brackets:
        licence, brackets = re.subn(r"\(([^()]*)\)", lambda inner: "\1" if flat(inner[1]) else "\0", licence)
    return flat(licence)


def licences(documents: pl.DataFrame, allow: Sequence[str], field: str | None, links: bool) -> pl.DataFrame:
    """Each document's licence, from its own field or its page's Creative Commons link, and whether it is allowed."""

    def stated(fields: str | None, link: str | None) -> str | None:
        values = orjson.loads(fields or "{}")
        found = (expression(lookup(values, name)) for name in ((field,) if field else _USUAL_FIELDS))
        return next(filter(None, found), expression(link) if links else None)

    rows = documents.select("fields", pl.col("licence_links").list.first()).iter_rows()
    names = pl.Series([stated(*row) for row in rows], dtype=pl.String)
    allowed = [name for name in names.drop_nulls().unique() if is_allowed(name, allow)]
    return pl.DataFrame({"stated_licence": names, "licence_allowed": names.is_in(allowed)})


@source_stage(Stage.LICENCES, "licences", Licences)
def allow_licences(flow: Flow, settings: Licences) -> None:
    flow.measure(
        licences,
        {"allow": settings.allow, "field": settings.field, "links": settings.links},
        version=1,
        schema={"stated_licence": pl.String, "licence_allowed": pl.Boolean},
        columns=["fields", "licence_links"],
    )
    refused = "stated_licence IS NOT NULL AND NOT licence_allowed"
    flow.drop(Rule(refused, "url", "licence_not_allowed", "licences.allow", settings.allow))
    if settings.unknown == "drop":
        flow.drop(Rule("stated_licence IS NULL", "url", "no_licence", "licences.unknown", settings.unknown))
