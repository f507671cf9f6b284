import subprocess
import sys

import pytest
from click.testing import CliRunner

from curation_assets.cli import main
from curation_assets.project import Project
from curation_assets.recipe.loading import preset_names

RECIPE = "sources:\n  web:\n    path: web.jsonl\n    {}\nshards: false\n"


@pytest.mark.parametrize(
    "line, expected",
    [
        ("rules: {min_word: 5}", ":4: sources.web.rules.min_word: unknown key; did you mean 'min_words'?"),
        ("rules:\n      min_words: many", ":5: sources.web.rules.min_words: must be a valid"),
        ("dedupe: true", ":4: sources.web.dedupe: unknown key; did you mean 'dedup'?"),
        ("preset: finweb", ":4: sources.web.preset: unknown preset 'finweb'; did you mean 'fineweb'?"),
        ("extract: {engine: trafilatur}", "did you mean 'trafilatura'?"),
        ("rules:\n      # min_words: 5", ":4: 'rules' has no value"),
        ("rules: {min_words:80}", "put a space after the colon"),
        ("decontaminate: {}", "belongs at the top of the recipe"),
        ("pii: off", ":4: sources.web.pii: write true or false, not 'off'"),
        ("rules: 7", ":4: sources.web.rules: must be a mapping of keys, not 7"),
        ("path: other.jsonl", ":4: not valid YAML: found duplicate key"),
        ("rules: {min_words: 5", "not valid YAML"),
        ("drop_if: {bad: 'url LIKE'}", ":4: sources.web.drop_if.bad: not a SQL expression"),
        ("drop_if: {bad: '1); DROP TABLE x; SELECT (1'}", "sources.web.drop_if.bad:"),
        ("drop_if: {luck: 'random() < 0.5'}", "would give another corpus on each run"),
        ("drop_if: {../x: 'true'}", "a name starts with a letter"),
    ],
)
def test_a_wrong_recipe_is_told_with_its_line(bench, line, expected):
    bench.source(["text"]).recipe(RECIPE.format(line))
    result = bench.cli("plan")
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected in result.stderr
    assert "recipe.yaml" in result.stderr


@pytest.mark.parametrize(
    "override, expected",
    [
        ("sources.wbe.rules.min_words=5", "did you mean 'web'?"),
        ("sources.web.rules.min_wrds=5", "--set: sources.web.rules.min_wrds: unknown key; did you mean 'min_words'?"),
        ("min_words", "KEY=VALUE"),
        ("sources.web.pii=", "KEY=VALUE"),
        ("rules.min_words=5", "did you mean 'sources.web.rules.min_words'?"),
        ("web.pii=true", "did you mean 'sources.web.pii'?"),
    ],
)
def test_a_wrong_override_is_told(bench, override, expected):
    result = bench.source(["text"]).cli("plan", "--set", override)
    assert result.exit_code == 2
    assert expected in result.stderr


def test_keys_override_the_preset_and_overrides_both(bench):
    bench.recipe(RECIPE.format("rules: {min_words: 7}"))
    preset = bench.project("sources.web.rules=true").recipe_file.recipe.sources["web"].rules
    own = bench.project().recipe_file.recipe.sources["web"].rules
    assert (preset.min_words, own.min_words, own.max_words) == (25, 7, preset.max_words)
    assert bench.project("sources.web.rules.min_words=9").recipe_file.recipe.sources["web"].rules.min_words == 9
    assert bench.project("sources.web.rules=false").recipe_file.recipe.sources["web"].rules is None


@pytest.mark.parametrize("sql", ["text LIKE '%a: b%'", "text LIKE '% #%'", '"words" > 3', "'a' = id OR id = 'b'"])
def test_sql_in_an_override_is_taken_as_typed(bench, sql):
    bench.recipe(RECIPE.format("drop_if: {other: 'words < 2'}"))
    project = bench.project(f"sources.web.drop_if.mine={sql}", "sources.web.drop_if.other=false")
    assert project.recipe_file.recipe.sources["web"].drop_if == {"mine": sql}


def test_an_override_leaves_an_aliased_block_alone(bench):
    bench.recipe("sources:\n  a: &same {path: x, rules: {min_words: 5}}\n  b: *same\n")
    sources = bench.project("sources.a.rules.min_words=6").recipe_file.recipe.sources
    assert [source.rules.min_words for source in sources.values()] == [6, 5]


def test_a_recipe_saved_on_windows_reads_the_same(bench):
    text = RECIPE.format("language: {keep: [no]}")
    clean = bench.recipe(text).project().recipe_file.recipe
    bench.write("recipe.yaml", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert bench.project().recipe_file.recipe == clean
    assert list(clean.sources["web"].language.keep) == ["no"]


@pytest.mark.parametrize(
    "text, expected",
    [
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases expand"),
        ("a: &a [*a]", "aliases expand"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("#" * 300_000, "at most 256,000 bytes"),
        ("", "a recipe is a mapping"),
    ],
    ids=["bomb", "loop", "depth", "size", "empty"],
)
def test_limits(bench, text, expected):
    bench.write("recipe.yaml", text)
    result = bench.cli("plan")
    assert result.exit_code == 2
    assert expected in result.stderr


@pytest.mark.parametrize("preset", preset_names())
def test_init_writes_a_valid_recipe_once(tmp_path, preset):
    arguments = ["init", str(tmp_path), "--preset", preset]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert Project(tmp_path).recipe_file.recipe.sources["web"].preset == preset
    (tmp_path / "recipe.yaml").write_text("mine")
    assert CliRunner().invoke(main, arguments).exit_code == 2
    assert (tmp_path / "recipe.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    "command, unwanted",
    [("--help", {"polars", "numpy", "pydantic"}), ("plan", {"dagster", "numba", "trafilatura", "torch", "scipy"})],
)
def test_quick_commands_import_nothing_heavy(bench, command, unwanted):
    bench.source(["text"], preset="web")
    call = f"main([{command!r}], standalone_mode=False)"
    code = f"import sys; from curation_assets.cli import main; {call}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=bench.path, capture_output=True, text=True, check=True)
    assert "curation_assets.cli.plan" in done.stdout.split()
    assert unwanted.isdisjoint(done.stdout.split())
