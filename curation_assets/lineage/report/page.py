"""Putting the report together."""

from typing import Any

import orjson
import polars as pl
from markupsafe import Markup

from curation_assets.engine.versions import Version, Versions, version_checks
from curation_assets.lineage.evidence import offending_lines
from curation_assets.lineage.funnel import funnel, size
from curation_assets.lineage.pages import STYLE, templates
from curation_assets.lineage.report.audit import audits
from curation_assets.lineage.report.survey import Survey
from curation_assets.lineage.thresholds import connect_screened, drops
from curation_assets.lineage.viewer import Viewer
from curation_assets.text import bands
from curation_assets.text.pii.spans import mask

_SEARCHED = 20_000
"""The characters of a sample in which offending lines are looked for."""


def render(viewer: Viewer) -> str:
    version, catalogue = viewer.version, viewer.catalogue
    versions = Versions(version.store, version.record["recipe_file"])
    checks = [
        {"node": str(node), "name": name, "passed": check.passed, "message": check.message}
        for node, its in version_checks(version).items()
        for name, check in its.items()
    ]
    with connect_screened(catalogue, viewer.hidden) as connection:
        surveys = [Survey(connection, catalogue, source) for source in version.layouts]
        sources = [_source(viewer, survey) for survey in surveys]
        examples = [example for survey in surveys for example in survey.examples]
        for values in (example.signals for example in examples):  # A signal may quote its document.
            values |= {name: mask(pl.Series([v])).item() for name, v in values.items() if isinstance(v, str)}
        return (
            templates()
            .get_template("report.html")
            .render(
                style=Markup(STYLE.read_text("utf-8")),
                version=version,
                size=size(version),
                sources=sources,
                texts=viewer.read((example.place for example in examples), length=_SEARCHED),
                offending_lines=offending_lines,
                checks=checks,
                benchmarks=_stats(version, "benchmark_items").get("benchmarks"),
                mixture=_stats(version, "mixture"),
                shards=_stats(version, "shards"),
                history=[(other, size(other)) for other in versions.all()],
                tags=versions.tags(),
                recipe=orjson.dumps(version.record["recipe"], option=orjson.OPT_INDENT_2).decode(),
            )
        )


def _source(viewer: Viewer, survey: Survey) -> dict[str, Any]:
    lsh = _stats(viewer.version, f"{survey.source}/duplicate_clusters")
    reasons = drops(survey.connection, survey.catalogue, survey.source)
    return {
        "name": survey.source,
        "snapshots": survey.layout.snapshots,
        "contents": survey.contents(),
        "kept": survey.chosen("stage IS NULL", ["topic", "page_kind", "usefulness"], count=4),
        "drops": [(drop, survey.sides(drop)) for drop in reasons if drop.cost.documents],
        "idle": [drop.reason for drop in reasons if not drop.cost.documents],
        "funnel": funnel(viewer.version, survey.source),
        "lsh": lsh,
        "s_curve": bands.s_curve(lsh["bands"], lsh["rows"], 50) if "bands" in lsh else None,
        "clusters": survey.clusters(),
        "audits": list(audits(survey, viewer)),
    }


def _stats(version: Version, key: str) -> dict[str, Any]:
    return next((artifact.stats for artifact in version.artifacts(key)), {})
