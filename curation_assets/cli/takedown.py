"""`curate takedown`"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation_assets.cli.options import json_option, with_project
from curation_assets.cli.output import echo, print_json, print_table
from curation_assets.resources.errors import RecipeError

if TYPE_CHECKING:
    from curation_assets.project import Project
    from curation_assets.resources.workers import Workers
    from curation_assets.takedowns.takedown_list import Kind, Takedown

_SHOWN = 40


@click.command("takedown")
@click.argument("documents", nargs=-1, metavar="[ID|URL]...")
@click.option("--url", multiple=True, help="A page.")
@click.option("--domain", multiple=True, help="A domain with its subdomains, or HOST/PATH with all below it.")
@click.option("--id", multiple=True, help="An id in any source, or SOURCE:ID.")
@click.option("--text", multiple=True, help="A passage: any document that contains most of it.")
@click.option("--files", is_flag=True, help="The values above are files: of one entry a line, or of one text.")
@click.option("--note", default="", help="Kept with the new entries, such as a case number.")
@click.option("--lift", is_flag=True, help="Take these entries off the list instead, unless they are erased.")
@json_option
@with_project
def command(
    project: "Project", documents: tuple[str, ...], files: bool, note: str, lift: bool, as_json: bool, **given: Any
) -> None:
    """Remove documents and their duplicates from every later version, and tell which versions hold them.

    With no arguments, list the takedowns.
    """
    from curation_assets.stages.privacy.takedowns import in_recipe
    from curation_assets.takedowns import takedown_list
    from curation_assets.takedowns.holdings import enter

    store, of_recipe = project.store, in_recipe(project.recipe_file)
    asked = _asked(project, documents, given, files, lift)
    with project.workers() as workers:
        if asked:
            with store.locked():
                _lift(project, asked, of_recipe) if lift else enter(store, workers, asked, note)
        listed = list(dict.fromkeys([*takedown_list.stored(store), *of_recipe]))
        found = _summary(project, workers, [each for each in listed if each in asked] if asked and not lift else listed)
    print_json(found) if as_json else _print(found)


def _asked(project: "Project", documents: tuple[str, ...], given: Any, files: bool, lift: bool) -> set["Takedown"]:
    from curation_assets.resources.catalog import literal
    from curation_assets.takedowns.takedown_list import parse, read_files

    kinds: dict[Kind, list[str]] = {kind: list(values) for kind, values in given.items()}
    if files:
        kinds = {kind: [v for path in paths for v in read_files(kind, path, Path())] for kind, paths in kinds.items()}
    for name in documents:
        is_url = name.startswith(("http://", "https://"))
        query = f"SELECT 1 FROM decisions WHERE {literal(name)} IN (id, source || ':' || id) LIMIT 1"
        if not (is_url or lift) and project.sql(query).is_empty():
            raise RecipeError(f"no document has the id '{name}'; say what it is with --url, --domain, --id or --text")
        kinds["url" if is_url else "id"].append(name)
    return {takedown for kind, values in kinds.items() for takedown in parse(kind, values)}


def _lift(project: "Project", asked: set["Takedown"], of_recipe: list["Takedown"]) -> None:
    from curation_assets.takedowns import takedown_list

    stored = takedown_list.stored(project.store)
    for refused, cause in (
        (asked & set(of_recipe), "is in the recipe: remove it there first"),
        (asked - set(stored), "is not on the list"),
        (asked & {each for each in stored if each.erased}, "was erased from the store, which cannot be undone"),
    ):
        if refused:
            raise RecipeError(f"{min(refused)} {cause}")
    takedown_list.save(project.store, [each for each in stored if each not in asked])


def _summary(project: "Project", workers: "Workers", takedowns: list["Takedown"]) -> dict[str, Any]:
    from curation_assets.takedowns.holdings import Holdings

    if not takedowns:
        return {"takedowns": [], "documents": [], "versions": []}
    holdings, tags = Holdings(project.store, workers, takedowns), project.versions.tags()
    documents = holdings.stored().select("source", "id", "url", "takedown", "match").unique(maintain_order=True)
    counts = Counter(documents["takedown"])
    entries = [
        {
            "takedown": str(each),
            "documents": counts[str(each)],
            "added": each.added,
            "erased": each.erased,
            "note": each.note,
        }
        for each in takedowns
    ]
    versions = [
        {"version": version.id, "tags": [tag for tag in tags if tags[tag] == version.id], "documents": len(held)}
        for version in holdings.versions
        if len(held := holdings.in_corpus(version))
    ]
    return {"takedowns": entries, "documents": documents.to_dicts(), "versions": versions}


def _print(found: dict[str, Any]) -> None:
    if not found["takedowns"]:
        echo("Nothing is taken down.")
        return
    for name in ("takedowns", "documents"):
        if rows := found[name]:
            print_table(list(rows[0]), [list(row.values()) for row in rows[:_SHOWN]], width=60)
            echo(f"and {len(rows) - _SHOWN:,} more {name}: --json lists all\n" if len(rows) > _SHOWN else "")
    if not found["versions"]:
        echo("No version holds them in its corpus.")
        return
    held = [(row["version"], ", ".join(row["tags"]), row["documents"]) for row in found["versions"]]
    print_table(["held by version", "tags", "documents"], held)
    if not all(row["erased"] for row in found["takedowns"]):
        echo("\n`curate run` builds a version without them, and `curate gc --purge` erases their text.")
