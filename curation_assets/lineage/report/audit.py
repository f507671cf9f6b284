"""What the learned filters remove: their biases show in who is dropped, not in their accuracy."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from curation_assets.lineage.report.survey import LENGTH, Records, Survey
from curation_assets.lineage.thresholds import SHOWABLE
from curation_assets.lineage.viewer import Viewer
from curation_assets.resources.catalog import identifier

# Neutral names for groups of people, which toxicity models are known to mistake for abuse.
IDENTITY_TERMS = (
    r"(?i)\b(gay|lesbian|bisexual|transgender|queer|homosexual|heterosexual|non-?binary|lgbtq?"
    r"|muslim|islamic|jewish|jew|christian|catholic|protestant|hindu|sikh|buddhist|atheist"
    r"|african|asian|arab|latino|latina|hispanic|mexican|indigenous|immigrant|refugee|feminist|disabled|deaf|autistic"
    r"|(black|white) (people|person|man|men|woman|women))s?\b"
)
_PARTS_READ = 16


def audits(survey: Survey, viewer: Viewer) -> Iterator[dict[str, Any]]:
    """One for each model that drops documents. Those that it saw have a score."""
    layout = survey.layout
    models = {
        stage: (score, f"stage IS NOT DISTINCT FROM '{stage}'")
        for stage in ("quality", "toxicity")
        for score in [name for name in layout.signals if f"/{stage}_scores" in layout.columns[name]][:1]
    }
    models |= {r.signal: (r.signal, f"({r.when}) IS TRUE") for r in layout.rules if r.signal == "usefulness"}
    for name, (score, is_cut) in models.items():
        seen = f"(SELECT *, {is_cut} AS cut FROM documents WHERE {identifier(score)} IS NOT NULL AND {SHOWABLE})"
        columns = {"topic": "documents DESC", "language": "documents DESC", "domain": "dropped DESC"}
        groups = {c: _rates(survey, seen, c, order) for c, order in columns.items() if c in ("domain", *layout.signals)}
        groups["length"] = _rates(survey, seen, LENGTH, "min(extracted_bytes)")
        groups["identity terms"] = _identity_rates(survey, viewer, seen)
        yield {"model": name, "groups": {title: rows for title, rows in groups.items() if rows}}


def _rates(survey: Survey, seen: str, group: str, order: str) -> Records:
    return survey.records(
        f"""
        SELECT {group} AS name, count(*) AS documents, count(*) FILTER (cut) AS dropped, avg(cut::INT) AS rate
        FROM {seen} GROUP BY 1 HAVING name IS NOT NULL ORDER BY {order}, name LIMIT 8
        """
    )


def _identity_rates(survey: Survey, viewer: Viewer, seen: str) -> Records:
    """From a sample of the parts, since it takes their text."""
    parts = survey.table(f"SELECT DISTINCT _part FROM {seen} ORDER BY hash(_part) LIMIT {_PARTS_READ}")["_part"]
    if parts.is_empty():
        return []
    mentions = pl.when(pl.col("text").str.contains(IDENTITY_TERMS)).then(pl.lit("mentioned"))
    named = (
        table.select("key", mention=mentions.otherwise(pl.lit("not mentioned"))) for table in viewer.all_texts(parts)
    )
    survey.connection.register("mentions", pl.concat(named).to_arrow(compat_level=pl.CompatLevel.oldest()))
    return _rates(survey, f"{seen} JOIN mentions USING (key)", "mention", "name")
