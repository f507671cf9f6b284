"""What the learned filters remove: their biases show in who is dropped, not in their accuracy."""

from collections.abc import Iterator
from typing import Any

from curation_assets.lineage.report.survey import Rows, Survey
from curation_assets.resources.catalog import identifier, literal

# Neutral names for groups of people, which toxicity models are known to mistake for abuse.
IDENTITY_TERMS = (
    r"(?i)\b(gay|lesbian|bisexual|transgender|queer|homosexual|heterosexual|non-?binary|lgbtq?"
    r"|muslim|islamic|jewish|jew|christian|catholic|protestant|hindu|sikh|buddhist|atheist"
    r"|african|asian|arab|latino|latina|hispanic|mexican|indigenous|immigrant|refugee|feminist|disabled|deaf|autistic"
    r"|(black|white) (people|person|man|men|woman|women))s?\b"
)
_SEARCHED = 200_000
_LENGTH = """CASE WHEN extracted_bytes < 1000 THEN 'under 1 kB' WHEN extracted_bytes < 4000 THEN '1 to 4 kB'
    WHEN extracted_bytes < 16000 THEN '4 to 16 kB' ELSE '16 kB or more' END"""


def audits(survey: Survey) -> Iterator[dict[str, Any]]:
    """One for each stage that scores. The documents that it saw are those with a score."""
    for stage in ("quality", "toxicity"):
        scores = survey.scores(stage)
        if not scores:
            continue
        cut = f"stage IS NOT DISTINCT FROM '{stage}' AS cut"
        seen = f"(SELECT *, {cut} FROM surveyed WHERE {identifier(scores[0])} IS NOT NULL)"
        groups = {
            "language": _rates(survey, seen, "language", "documents DESC"),
            "domain": _rates(survey, seen, "domain", "dropped DESC"),
            "length": _rates(survey, seen, _LENGTH, "min(extracted_bytes)"),
        }
        if stage == "toxicity":
            chosen = f"(FROM {seen} ORDER BY hash(key) LIMIT {_SEARCHED})"
            texts = f"(SELECT key, text FROM documents WHERE source = {literal(survey.source)})"
            mentions = f"if(regexp_matches(text, {literal(IDENTITY_TERMS)}), 'mentioned', 'not mentioned')"
            groups["identity terms"] = _rates(survey, f"{texts} JOIN {chosen} USING (key)", mentions, "name")
        edges = {name: _edge(survey, seen, identifier(name)) for name in scores}
        yield {"stage": stage, "groups": {title: rows for title, rows in groups.items() if rows}, "edges": edges}


def _rates(survey: Survey, seen: str, group: str, order: str) -> Rows:
    return survey.rows(
        f"""
        SELECT {group} AS name, count(*) AS documents, count(*) FILTER (cut) AS dropped, avg(cut::INT) AS rate
        FROM {seen} GROUP BY 1 HAVING name IS NOT NULL ORDER BY {order}, name LIMIT 10
        """
    )


def _edge(survey: Survey, seen: str, score: str) -> Rows:
    """The documents nearest the cut, on each side of it."""
    high_is_cut = f"(SELECT avg({score}) FILTER (cut) > avg({score}) FILTER (NOT cut) FROM {seen})"
    return survey.rows(
        f"""
        SELECT cut, {score} AS score, [key] AS keys FROM {seen}
        QUALIFY row_number() OVER (PARTITION BY cut ORDER BY if(cut = {high_is_cut}, {score}, -{score}), key) <= 3
        ORDER BY cut, score, key
        """
    )
