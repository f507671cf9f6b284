"""`curate explain`"""

from typing import TYPE_CHECKING, Any

import click

from curation_assets.cli.options import json_option, version_option, with_project
from curation_assets.cli.output import cell, echo, print_json, print_table

if TYPE_CHECKING:
    from curation_assets.project import Project

_EDITS_SHOWN = 20
_TEXT_SHOWN = 600


@click.command("explain")
@click.argument("name", required=False, metavar="ID|URL|FILE")
@click.option("--token", metavar="SHARD:OFFSET", help="Start from a token of the shards instead, for a loss spike.")
@version_option
@json_option
@with_project
def command(project: "Project", name: str | None, token: str | None, version: str, as_json: bool) -> None:
    """Tell one document's whole story."""
    from curation_assets.lineage.explain import MAX_MATCHES, explain, explain_token

    if (name is None) == (token is None):
        raise click.UsageError("give either an id, URL or file, or --token")
    viewer = project.viewer(version)
    stories = explain(viewer, name) if name is not None else explain_token(viewer, token or "")
    if len(stories) == MAX_MATCHES:
        click.echo(f"Only the first {MAX_MATCHES} matches are told.", err=True)
    if as_json:
        print_json({"version": viewer.version.id, "documents": stories})
        return
    for number, story in enumerate(stories):
        if number:
            echo("\n" + "─" * 80)
        _print_origin(story)
        _print_rules(story)
        _print_text(story)


def _print_origin(story: dict[str, Any]) -> None:
    verdict = "kept" if story["kept"] else f"dropped at {story['stage']}: {story['reason']}"
    echo(f"{cell(story['id'], 200)}: {verdict}", bold=True)
    lines = [("url", story["url"]), ("source", f"{story['source']}, snapshot {story['snapshot']}")]
    lines += [("taken down", "so its text is not shown")] * story["taken_down"]
    lines.append(("file", f"{story['file']}, record {story['record']}"))
    lines += [("captured", story.get("captured")), ("unreadable", story.get("read_error"))]
    lines.append(("also fails", ", ".join(reason for reason in story["failed"] if reason != story["reason"])))
    if twin := story["duplicate"]:
        fate = f", itself dropped at {twin['stage']}: {twin['reason']}" if twin["stage"] else ""
        where = ", ".join(filter(None, [twin["source"], twin["snapshot"], twin["url"]]))
        similarity = "" if twin["similarity"] is None else f", similarity {twin['similarity']:.3f}"
        lines.append(("duplicate of", f"{twin['id']} ({where}){similarity}{fate}"))
    if leak := story["benchmark"]:
        lines.append(("benchmark", f"{leak['name']}, item {leak['item']}"))
        lines += [("", f"{name}: {value}") for name, value in leak["values"].items()]
    if reworded := story["paraphrase"]:
        lines.append(("rewords", "{benchmark}, item {item} (similarity {similarity:.2f})".format(**reworded)))
        lines += [("  the item", reworded["question"]), ("  the passage", reworded["passage"])]
    if twin := story["resembles_held_out"]:
        lines.append(
            ("shards", f"not trained on: it resembles {twin['id']} ({twin['source']}) of the validation split")
        )
    elif story["positions"] == []:
        lines.append(("shards", "not drawn by the mixture"))
    for place in story["positions"] or ():
        detail = f"{place['tokens']:,} tokens, epoch {place['epoch'] + 1}, phase {place['phase']}"
        lines.append(("shards", f"{place['shard']}:{place['offset']} ({detail})"))
    if "token_in_document" in story:
        lines.append(("token", f"number {story['token_in_document']:,} of this document"))
    for label, value in [*lines, *story["fields"].items()]:
        if value not in (None, ""):
            echo(f"  {cell(label):<14}{cell(value, 600)}")


def _print_rules(story: dict[str, Any]) -> None:
    thresholds, conditions = [], []
    for rule in story["rules"]:
        mark = "FAILS" * rule["failed"]
        if rule["signal"] is None:
            conditions.append([rule["reason"], mark, rule["setting"], rule["condition"]])
        elif rule["limit"] is not None:
            test = f"{rule['comparison']} {cell(rule['limit'])}"
            thresholds.append([rule["signal"], rule["value"], test, mark, rule["setting"]])
    tested = {row[0] for row in thresholds}
    thresholds += [[name, value, "", "", ""] for name, value in story["signals"].items() if name not in tested]
    echo()
    print_table(["signal", "value", "dropped if", "", "setting"], thresholds)
    if conditions:
        echo()
        print_table(["other rule", "", "setting", "dropped if"], conditions)


def _print_text(story: dict[str, Any]) -> None:
    if causes := story["usefulness"]:
        echo()
        rows = ([cause["cause"], f"{cause['effect']:+.2f}", cause["detail"]] for cause in causes)
        print_table(["what moved usefulness", "log-odds", ""], rows)
    if edits := story["edits"]:
        echo()
        rows = ([e["text"], f"{e['start']}-{e['end']}", e["removed"], e["replacement"]] for e in edits[:_EDITS_SHOWN])
        print_table(["edit", "bytes", "removed", "replaced by"], rows, width=70)
        if len(edits) > _EDITS_SHOWN:
            echo(f"… and {len(edits) - _EDITS_SHOWN:,} more (--json has all)")
    if text := story["text"]:
        echo("\ntext", bold=True)
        for line in (text[:_TEXT_SHOWN] + "…" * (len(text) > _TEXT_SHOWN)).splitlines():
            echo(f"  │ {line}")
