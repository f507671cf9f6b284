"""`curate dedup`"""

from typing import TYPE_CHECKING, Any

import click

from curation_assets.cli.options import json_option, snapshot_option, with_project, workers_option
from curation_assets.cli.output import echo, print_json, print_table
from curation_assets.resources.errors import RecipeError, nearest

if TYPE_CHECKING:
    from curation_assets.project import Project
    from curation_assets.stages.dedup.audit import Audit
    from curation_assets.stages.dedup.settings import Near

STEPS = 20


@click.command("dedup")
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option("--measure", is_flag=True, help="Measure recall and precision of the last run against brute force.")
@click.option("--sample", type=click.IntRange(1), default=1000, show_default=True, help="Documents to measure on.")
@snapshot_option
@workers_option
@json_option
@with_project
def command(
    project: "Project",
    sources: tuple[str, ...],
    measure: bool,
    sample: int,
    snapshots: tuple[str, ...],
    workers: int | None,
    as_json: bool,
) -> None:
    """Show how likely near-dedup is to find a pair of each similarity, and measure how well it did."""
    from curation_assets.stages.dedup.audit import audit

    settings = _near_settings(project, sources)
    audits: dict[str, dict[str | None, Audit]] = {name: {} for name in settings}
    if measure:
        with project.store.locked(), project.workers(workers) as pool:
            planner = project.planner()
            for name in settings:
                key = f"{name}/duplicate_clusters"
                for node in planner.targets([key], snapshots if planner.graph.assets[key].partitioned_by else ()):
                    audits[name][node.snapshot] = audit(planner, node, pool, sample)
    results = {name: _describe(near, audits[name]) for name, near in settings.items()}
    if as_json:
        print_json({"sources": results})
    else:
        for name, result in results.items():
            _print(name, result)


def _near_settings(project: "Project", chosen: tuple[str, ...]) -> dict[str, "Near"]:
    sources = project.recipe_file.recipe.sources
    every = {name: getattr(getattr(source, "dedup", None), "near", None) for name, source in sources.items()}
    for name in chosen:
        if name not in every:
            raise RecipeError(f"no source is called '{name}'; {nearest(name, every)}")
    settings = {name: near for name in chosen or every if (near := every[name])}
    if not settings:
        raise RecipeError(f"dedup.near is off for {', '.join(chosen or every)}")
    return settings


def _describe(near: "Near", audits: dict[str | None, "Audit"]) -> dict[str, Any]:
    from curation_assets.text.bands import match_probability, s_curve

    bands, rows = near.banding
    curve: list[dict[str, Any]] = [{"similarity": x, "probability": y} for x, y in s_curve(bands, rows, STEPS)]
    for step, point in enumerate(curve if audits else []):
        seen = [hit for audit in audits.values() for value, hit in audit.curve if round(value * STEPS) == step]
        point |= {"pairs": len(seen), "observed": sum(seen) / len(seen) if seen else None}
    counts = ("sampled", "duplicates", "found", "recall", "dropped", "justified", "precision")
    return {
        **near.model_dump(include={"threshold", "shingle", "unit", "verify"}),
        "bands": bands,
        "rows": rows,
        "probability_at_threshold": match_probability(near.threshold, bands, rows),
        "curve": curve,
        "measured": [
            {"snapshot": snapshot} | {name: getattr(audit, name) for name in counts}
            for snapshot, audit in audits.items()
        ],
    }


def _print(name: str, result: dict[str, Any]) -> None:
    echo("{0}: shingles of {shingle} {unit}, {bands} bands of {rows} rows".format(name, **result), bold=True)
    echo("{probability_at_threshold:.1%} of pairs at the threshold of {threshold} are found.".format(**result))
    echo("Each is then verified." if result["verify"] else "None is verified: less similar ones are dropped too.")
    header = ["similarity", "found", "", *(["pairs tried", "found by datasketch"] if result["measured"] else [])]
    rows = []
    for point in result["curve"]:
        chance, observed = point["probability"], point.get("observed")
        tried = [point.get("pairs") or None, None if observed is None else f"{observed:.1%}"]
        if chance >= 0.001:
            rows.append(
                [f"{point['similarity']:.2f}", f"{chance:.1%}", "#" * round(chance * 30), *tried][: len(header)]
            )
    print_table(header, rows)
    if result["measured"]:
        echo("\nAgainst brute force:")
        print_table(list(result["measured"][0]), (list(row.values()) for row in result["measured"]))
    echo()
