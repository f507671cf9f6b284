import asyncio

import pytest

from curation_assets import CurateError, Project, RecipeError

STAGE = """
import polars as pl
from curation_assets.plugins import *

class Sizes(Settings):
    most: int = 5

def sizes(documents):
    return documents.select(size=pl.col("text").str.len_chars() * {factor})

@source_stage(Stage.RULES, "sizes", Sizes)
def declare(flow, settings):
    flow.measure(sizes, version=1, schema={{"size": pl.Int64}})
    flow.drop(above("size", settings.most, stage="rules", reason="long", setting="sizes.most"))
"""


def test_an_edit_of_a_plugin_recomputes_its_assets_in_the_same_processes(bench, pool):
    bench.source(["plum", "banana"], {"plugins": ["mine.py"]}, sizes=True, rules={"min_words": 1})
    for factor, kept in (1, ["plum"]), (0, ["plum", "banana"]), (1, ["plum"]):
        bench.write("mine.py", STAGE.format(factor=factor))
        computed = bench.run(workers=pool).computed
        assert bench.corpus() == kept
        assert factor or computed == ["web/sizes", "web/filtered"]


def test_its_keys_are_unknown_to_other_recipes(bench):
    bench.write("mine.py", STAGE.format(factor=1))
    bench.source(["plum"], {"plugins": ["mine.py"]}, sizes=True).run()
    with pytest.raises(RecipeError, match="sizes: unknown key"):
        bench.source(["plum"], sizes=True).run()


@pytest.mark.parametrize(
    "code, expected",
    [
        ("\nraise ValueError('no')", r"recipe.yaml:\d+: plugins: .*mine.py:2: ValueError: no"),
        (STAGE.format(factor="len(None)"), r"mine.py:9: TypeError"),
    ],
)
def test_an_error_names_its_line(bench, code, expected):
    bench.write("mine.py", code)
    with pytest.raises(CurateError, match=expected):
        bench.source(["plum"], {"plugins": ["mine.py"]}, sizes=True).run()


def test_an_extractor(bench, pool):
    bench.write("page.html", "<p>one</p>")
    web = {"path": "page.html", "preset": "none", "extract": {"engine": "raw"}}
    bench.recipe(plugins=["mine.py"], sources={"web": web})
    for method in ("upper", "title"):
        extract = f"lambda page, settings: Extracted(page.html.decode().{method}(), None)"
        add = f"EXTRACTORS.add('raw', Extractor({extract}, lambda settings: {{}}))"
        bench.write("mine.py", f"from curation_assets.plugins import *\n{add}")
        bench.run(workers=pool)
        assert bench.corpus() == [getattr("<p>one</p>", method)()]


def test_a_dict_runs_inside_an_event_loop_and_its_results_print_well(bench):
    bench.write("web.jsonl", [{"id": "<b>", "text": "<script>one</script> two"}, "three"])
    web = {"path": bench.path / "web.jsonl", "preset": "none", "rules": {"min_words": 2}}
    project = Project({"sources": {"web": web}, "shards": False}, folder=bench.path)
    assert "will run    web/documents[all]" in repr(project.plan())

    async def cell():
        return project.run(workers=0)

    run = asyncio.run(cell())
    assert "min_words 1" in repr(run)
    results = [run, project.plan(), project.explain("<b>"), project.whatif("sources.web.rules.min_words=9")]
    for result in [*results, project.diff("current")]:
        assert result._repr_html_().startswith("<table>")
        assert "<script>" not in result._repr_html_()
    assert "&lt;script&gt;" in results[2]._repr_html_()
    with pytest.raises(RecipeError, match=r"^sources.web.rule: unknown key"):
        Project({"sources": {"web": {"path": "x", "rule": 1}}}).plan()
