"""Putting the report together."""

from pathlib import Path
from typing import Any

import orjson
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from curation_assets.engine.versions import Version, Versions, version_checks
from curation_assets.lineage.funnel import funnel, size
from curation_assets.lineage.lookup import locate_keys, samples
from curation_assets.lineage.report import plots
from curation_assets.lineage.report.audit import audits
from curation_assets.lineage.report.survey import Survey
from curation_assets.lineage.views import open_views


def render(version: Version) -> str:
    with open_views(version, ["documents"]) as connection:
        surveys = [Survey(version, connection, source) for source in version.layouts]
        sources = [_source(version, survey) for survey in surveys]
    shown = samples(version, locate_keys(version, [key for survey in surveys for key in survey.sampled]))
    versions = Versions(version.store, version.record["recipe_file"])
    checks = [
        {"node": str(node), "name": name, "passed": check.passed, "message": check.message}
        for node, its in version_checks(version).items()
        for name, check in its.items()
    ]
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"number": _number, "percent": lambda share: "" if share is None else f"{share:.1%}"}
    return environment.get_template("report.html").render(
        version=version,
        size=size(version),
        sources=sources,
        samples=shown,
        checks=checks,
        benchmarks=_facts(version, "benchmark_items").get("benchmarks"),
        mixture=_facts(version, "mixture"),
        shards=_facts(version, "shards"),
        history=[(other, size(other)) for other in versions.all()],
        tags=versions.tags(),
        recipe=orjson.dumps(version.record["recipe"], option=orjson.OPT_INDENT_2).decode(),
    )


def _source(version: Version, survey: Survey) -> dict[str, Any]:
    levels, clusters = funnel(version, survey.source), _facts(version, f"{survey.source}/duplicate_clusters")
    signals = survey.signals()
    return {
        "name": survey.source,
        "snapshots": survey.layout.snapshots,
        "funnel": levels,
        "reasons": survey.reasons(),
        "distributions": plots.distributions(signals, survey.layout.rules),
        "plotted": len(signals),
        "lsh": clusters,
        "s_curve": plots.s_curve(clusters) if "bands" in clusters else None,
        "clusters": survey.clusters(),
        "coverage": {column: rows for column in ("language", "domain") if (rows := survey.coverage(column))},
        "audits": list(audits(survey)),
    }


def _facts(version: Version, key: str) -> dict[str, Any]:
    return next((artifact.stats for artifact in version.artifacts(key)), {})


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value == int(value) or abs(value) >= 1000 else f"{value:.3g}"
