import json

import fsspec
import polars as pl
import pytest
from ruamel.yaml import YAML

from curation_assets.publishing.card import shareable
from curation_assets.publishing.export import Export, export
from curation_assets.resources.workers import Workers
from tests.read.conftest import s3  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_processes")


def exported(bench, *options, name="out"):
    return bench.cli("export", bench.path / name, *options)


def read(folder):
    header = YAML(typ="safe").load((folder / "README.md").read_text().split("---\n")[1])
    paths = [path for pattern in header["configs"][0]["data_files"][0]["path"] for path in sorted(folder.glob(pattern))]
    tables = [(pl.read_parquet if path.suffix == ".parquet" else pl.read_ndjson)(path.read_bytes()) for path in paths]
    assert all(table.columns == [item["name"] for item in header["dataset_info"][0]["features"]] for table in tables)
    return pl.concat(tables, how="vertical_relaxed")


@pytest.mark.parametrize("style", ["parquet", "jsonl"])
def test_an_export_is_the_corpus(project, style):
    bench = project(code={"drop_if": {"obscure": "stars < 20"}})
    bench.run()
    result = exported(bench, "--format", style, "--file-mb", 0.01, "--signal", "tokens", "--json")
    assert len(json.loads(result.stdout)["files"]) == 4
    table = read(bench.path / "out")
    assert sorted(table.select("source", "snapshot", "id", "text").rows()) == sorted(
        bench.sql("SELECT source, snapshot, id, text FROM corpus")
    )
    assert (table["tokens"] == table["text"].str.len_bytes() + 1).all()
    assert json.loads(table.filter(source="code")["metadata"][0]) == {"stars": 20}


def test_the_card_tells_sources_licences_funnel_and_recipe(bench):
    documents = [{"text": "a", "license": "MIT"}, {"text": "b", "license": "<img src=x>|\n# y"}, "c", "dropped"]
    bench.write("web.jsonl", documents)
    source = {"path": str(bench.path / "web.jsonl"), "preset": "none", "drop_if": {"odd": "text = 'dropped'"}}
    bench.recipe(sources={"web": source}).run()
    exported(bench, "--license", "odc-by", "--license", "web=CC0-1.0")
    card = (bench.path / "out/README.md").read_text()
    assert card.startswith("---\nlicense: odc-by\n")
    assert r"| web | 3 | 3 | \<img src=x\>\| # y (1), CC0-1.0 (1), MIT (1) |" in card
    assert "| rules | 3 | odd (1) |" in card
    assert "odd: text = 'dropped'" in card
    assert str(bench.path) not in card


def test_a_shared_recipe_tells_nothing_private():
    source = {"path": "https://me:pw@host/x.warc?sig=1", "storage_options": {"a": 1}, "takedown": ["https://x"]}
    assert shareable({"web": source, "glob": "s3://b/x-?.gz"}) == {
        "web": {"path": "https://host/x.warc"},
        "glob": "s3://b/x-?.gz",
    }


def test_nothing_is_overwritten_unasked(project):
    bench = project(shards=False)
    bench.run()
    exported(bench, "--file-mb", 0.005)
    notes = bench.write("out/data/web/notes.txt", "mine")
    assert "not empty" in exported(bench).stderr
    assert exported(bench, "--overwrite", "--format", "jsonl").exit_code == 0
    assert len(read(bench.path / "out")) == 300
    assert not list(bench.path.glob("out/**/*.parquet"))
    assert notes.read_text() == "mine"
    assert sorted(path.name for path in (bench.path / "out").iterdir()) == ["README.md", "data"]
    bench.write("README.md", "# My notes")
    assert "not a dataset card" in exported(bench, "--overwrite", name=".").stderr
    assert "is empty" in bench.cli("export", "", "--overwrite").stderr
    assert "is a file" in exported(bench, name="recipe.yaml").stderr
    assert "no signal is called" in exported(bench, "--signal", "x", name="other").stderr


def test_any_file_system(project):
    bench = project(shards=False)
    version = bench.run().version
    with Workers(0) as workers:
        files = export(version, Export("memory://published/corpus"), workers, bench.project().recipe_file)
    memory = fsspec.filesystem("memory")
    assert sum(len(pl.read_parquet(memory.cat(f"published/corpus/{file.path}"))) for file in files) == 300
    memory.rm("published", recursive=True)


def test_s3(project, s3):  # noqa: F811
    bench, files = project(shards=False), fsspec.filesystem("s3", use_listings_cache=False)
    bench.run()
    assert bench.cli("export", "s3://corpus/v[1]/", "--format", "jsonl").exit_code == 0
    assert "not empty" in bench.cli("export", "s3://corpus/v[1]").stderr
    assert bench.cli("export", "s3://corpus/v[1]", "--overwrite").exit_code == 0
    card, *data = files.find("corpus")
    assert card == "corpus/v[1]/README.md"
    assert sum(len(pl.read_parquet(files.cat_file(path))) for path in data) == 300
    result = bench.cli("export", "s3://misspelt/v1")
    assert (result.exit_code, "bucket does not exist" in result.stderr, files.ls("")) == (1, True, ["corpus"])


def test_a_failed_export_leaves_the_destination_as_it_was(project):
    def content(name):
        return {path: path.read_bytes() for path in (bench.path / name).rglob("*") if path.is_file()}

    bench = project(shards=False)
    last = bench.run().version.artifact("web/documents", "b")
    exported(bench, "--format", "jsonl", name="a::b [1]")
    assert len(before := content("a::b [1]")) == 3
    last.store.path([*last.parts.values()][-1].tables["text"]).unlink()
    assert "damaged" in exported(bench, "--overwrite", name="a::b [1]").stderr
    assert "damaged" in exported(bench).stderr
    assert (content("a::b [1]"), content("out")) == (before, {})


def test_an_empty_corpus_is_not_exported(bench):
    bench.source(["a"], drop_if={"all": "true"}).run()
    assert exported(bench).exit_code
    result = exported(bench, "--version", "latest")
    assert (result.exit_code, "a run that failed" in result.stderr, (bench.path / "out").exists()) == (1, True, False)


def test_what_was_since_taken_down_is_not_exported(bench):
    documents = [{"id": "gone", "text": "a private matter"}, {"id": "stays", "text": "public"}]
    old = bench.source(documents).run().version
    bench.source(documents, {"takedown": {"ids": ["gone"]}}).run()
    assert "taken down" in exported(bench, "--version", old.id).stderr
    exported(bench)
    assert read(bench.path / "out")["text"].to_list() == ["public"]
    assert "gone" not in (bench.path / "out/README.md").read_text()


def test_what_the_recipe_s_list_names_is_not_exported_before_any_run_has_seen_it(bench):
    documents = [{"id": "gone", "text": "a private matter"}, {"id": "stays", "text": "public"}]
    bench.source(documents).run()
    result = exported(bench.source(documents, {"takedown": {"ids": ["gone"]}}))
    assert (result.exit_code, "taken down" in result.stderr, (bench.path / "out").exists()) == (1, True, False)


def test_unmasked_fields_stay_behind_unless_asked_for(bench):
    bench.source([{"text": "write to jo@mail.org", "raw": "jo@mail.org"}], pii=True).run()
    exported(bench)
    assert "jo@" not in str(read(bench.path / "out").rows())
    exported(bench, "--fields", name="whole")
    assert "jo@" in read(bench.path / "whole")["metadata"][0]


def test_addresses_in_ids_and_urls_are_masked(bench):
    documents = [
        {"id": f"jo{i}@mail.org", "url": f"https://e.org/?to=al{i}%40mail.org", "text": f"t{i}"} for i in range(2)
    ]
    bench.source([*documents, {"id": "plain", "text": "t"}], pii=True).run()
    exported(bench)
    table = read(bench.path / "out")
    assert "mail.org" not in str(table.rows())
    assert table["id"].n_unique() == 3 and table["id"][-1] == "plain"
