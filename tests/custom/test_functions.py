import pytest

from curation_assets import CurateError, RecipeError
from tests.prose import prose

FRUIT = [{"id": "b", "text": "banana", "url": "https://x.example.org"}, {"id": "p", "text": "plum"}]


def signal(bench, code, **keys):
    bench.write("mine.py", code)
    return bench.source(FRUIT, signals={"score": {"function": "mine.py:score", **keys}})


def values(bench, columns="score"):
    return bench.sql(f"SELECT {columns} FROM signals ORDER BY key")


RECORD = "from typing import *\nclass Both({}):\n    size: int\n    first: Optional[str]\n"


@pytest.mark.parametrize(
    "code, keys",
    [
        (RECORD.format("TypedDict") + "def score(t) -> Both: return {'size': len(t), 'first': t[0]}", {}),
        (RECORD.format("NamedTuple") + "def score(t) -> Both | None: return Both(len(t), t[0])", {}),
        (
            RECORD.format("NamedTuple") + "def score(ts) -> list[Both]: return [Both(len(t), t[0]) for t in ts]",
            {"batch": 1},
        ),
        ("def score(t): return len(t), t[0]", {"columns": {"size": "int", "first": "str"}}),
        (
            "import numpy\ndef score(texts, ids): return {'size': numpy.array([*map(len, texts)]), 'first': ids}",
            {"columns": {"size": "int", "first": "str"}, "batch": True},
        ),
    ],
)
def test_several_columns(bench, code, keys):
    signal(bench, code, **keys).run()
    assert values(bench, "size, first") == [(6, "b"), (4, "p")]


def test_parameters_name_columns_and_a_class_is_made_once(bench):
    code = "class score:\n made = 0\n def __init__(self): score.made += 1\n"
    signal(bench, code + " def __call__(self, domain, id) -> str: return f'{domain} {id} {score.made}'").run()
    bench.run(force=True)
    assert values(bench) == [("example.org b 1",), ("None p 1",)]


@pytest.mark.parametrize(
    "name, first, second",
    [
        ("helpers/limits.py", "ADD = 0", "ADD = 7"),
        ("helpers/deeper.py", "FACTOR = 1", "FACTOR = 2"),
        ("named.txt", "0", "7"),
        ("weights/a", "0", "7"),
    ],
)
def test_an_edit_of_what_it_uses_recomputes_it_and_nothing_else(bench, pool, name, first, second):
    files = {"helpers/limits.py": "ADD = 0", "helpers/deeper.py": "FACTOR = 1", "named.txt": "0", "weights/a": "0"}
    files["helpers/__init__.py"] = "from .deeper import FACTOR"
    for file, content in (files | {name: first, "other.py": "def other(text): return 1"}).items():
        bench.write(file, content)
    bench.write(
        "mine.py",
        "from pathlib import Path\n"
        "def score(text):\n"
        "    from helpers import FACTOR, limits\n"
        "    weights = sum(int(path.read_text()) for path in (Path(__file__).parent / 'weights').iterdir())\n"
        "    return len(text) * FACTOR + limits.ADD + int(Path('named.txt').read_text()) + weights",
    )
    signals = {"score": {"function": "mine.py:score", "files": "weights"}, "other": "other.py:other"}
    bench.source(FRUIT, signals=signals, drop_if={"long": "score > 9"}).run(workers=pool)
    assert bench.corpus() == ["banana", "plum"]
    bench.write(name, second)
    assert name.rpartition("/")[2] in str(bench.project().plan())
    assert bench.run(workers=pool).computed == ["web/score_signal", "web/filtered"]
    assert "banana" not in bench.corpus()


def test_the_version_of_an_imported_package_is_in_the_address(bench, monkeypatch):
    signal(bench, "import xxhash\ndef score(text): return 1").run()
    monkeypatch.setattr("curation_assets.recipe.user_code.metadata.version", lambda name: "99")
    assert "packages.xxhash" in str(bench.project().plan())


def test_a_file_that_is_read_and_not_declared_fails_the_run(bench):
    bench.write("lists/en", "x")
    with pytest.raises(CurateError, match="reads lists/en: list it in `files`"):
        signal(bench, "def score(text): return len(open('lists/' + 'en').read())").run()


@pytest.mark.parametrize(
    "code, keys, status, expected",
    [
        ("def scor(text): return 1", {}, 2, r"did you mean 'scor'\?"),
        ("def score(text):\n  return (", {}, 2, "mine.py:2"),
        ("import nowhere\ndef score(text): return 1", {}, 1, "mine.py:1: ModuleNotFoundError"),
        ("def score(text):\n  return 1 / (len(text) - 4)", {}, 1, r"the document p: .*mine.py:2: ZeroDivisionError"),
        ("def score(ts):\n  return [1 / (len(t) - 4) for t in ts]", {"batch": True}, 1, "the document p: .*mine.py:2"),
        ("def score(ts): return [1]", {"batch": True}, 1, "returned 1 values for 2 documents"),
        ("def score(text): return 'high'", {}, 1, "other than float for the document b"),
        ("def score(text): return {}", {"columns": {"a": "int"}}, 1, "must return a for each"),
        ("def score(text): return 1", {"files": "gone.npz"}, 2, "no file matches gone.npz"),
    ],
)
def test_faulty_code_is_named(bench, code, keys, status, expected):
    with pytest.raises(CurateError, match=expected) as failure:
        signal(bench, code, **keys).run()
    assert failure.value.exit_code == status


@pytest.mark.parametrize("name", ["has_text", "my_hash", "my_edits", "input_hash", "domain"])
def test_a_signal_may_have_any_name(bench, name):
    bench.write("mine.py", f"def first(text): return len(text)\ndef second(text, {name}): return {name} + 1")
    signals = {name: "mine.py:first", "second": "mine.py:second"}
    bench.source(FRUIT, signals=signals, drop_if={"long": f"{name} > 5"}).run()
    assert values(bench, f"{name}, second") == [(6, 7), (4, 5)]
    assert bench.corpus() == ["plum"]


def test_a_transform_comes_before_masking_and_may_empty_a_text(bench):
    bench.write("mine.py", "def fix(text): return '' if 'plum' in text else text.replace(' at ', '@')")
    texts = ["Write to anna at post.org today.", "plum"]
    bench.source(texts, transforms={"fix": {"function": "mine.py:fix", "after": "quality"}}, pii=True).run()
    assert "anna" not in bench.corpus()[0]
    assert bench.verdicts() == [None, "quality:too_short_after_edits"]


def test_a_transform_that_changes_nothing_leaves_the_text_and_tokens_alone(bench):
    keys = {"tokenizer": "bytes", "shards": True}
    bench.write("mine.py", "def same(text): return text")
    bench.source([prose(0)], keys).run()
    assert "web/tokens" not in bench.source([prose(0)], keys, transforms={"same": "mine.py:same"}).run().processed


def test_a_pattern_s_groups_and_offsets(bench):
    bench.source(["é1 ü22 x"], transforms={"swap": {"pattern": r"(\D)(\d+)", "replacement": r"\2\1"}}).run()
    assert bench.corpus() == ["1é 22ü x"]


def test_a_transform_must_return_a_text(bench):
    bench.write("mine.py", "def fix(text): pass")
    with pytest.raises(CurateError, match="returned None for the document b"):
        bench.source(FRUIT, transforms={"fix": "mine.py:fix"}).run()


def test_a_module_from_a_folder_that_the_code_adds_to_the_path_is_never_stale(bench):
    bench.write("lib/my_limits.py", "ADD = 1")
    code = "import sys\nsys.path.insert(0, 'lib')\nimport my_limits\ndef score(text): return my_limits.ADD"
    with pytest.raises(CurateError, match=r"reads lib/my_limits\.py: list it in `files`"):
        signal(bench, code).run()
    for number in (1, 20):
        bench.write("lib/my_limits.py", f"ADD = {number}")
        signal(bench, code, files="lib/*.py").run()
        assert values(bench) == [(number,), (number,)]


def test_renaming_a_file_that_it_reads_recomputes_it(bench):
    path = bench.write("lists/en", "x")
    signal(bench, "import os\ndef score(text) -> str: return os.listdir('lists')[0]", files="lists").run()
    path.rename(path.with_name("de"))
    bench.run()
    assert values(bench) == [("de",), ("de",)]


def test_a_batch_function_may_yield(bench):
    bench.write("add.txt", "1")
    code = "def score(texts):\n  for text in texts:\n    yield int(open('add.txt').read()) / (len(text) - {})"
    signal(bench, code.format(2), batch=True).run()
    assert values(bench) == [(0.25,), (0.5,)]
    with pytest.raises(CurateError, match=r"the document p: .*mine.py:3: ZeroDivisionError"):
        signal(bench, code.format(4), batch=True).run()


def test_a_lone_parameter_called_source_is_the_text(bench):
    bench.write("mine.py", "def fix(source): return source.upper()")
    bench.source(FRUIT, transforms={"loud": "mine.py:fix"}).run()
    assert bench.corpus() == ["BANANA", "PLUM"]


def test_a_parameter_is_never_given_something_else_in_silence(bench):
    with pytest.raises(CurateError, match="'url' names a column, and has a default"):
        signal(bench, "def score(text, url=None): return bool(url)").run()
    bench.write("mine.py", "def score(title): return len(title)")
    with pytest.raises(CurateError, match="'title' would get the text, and not the field"):
        bench.source([{"text": "plum", "title": "On plums"}], signals={"score": "mine.py:score"}).run()


def test_a_signal_without_a_return_is_refused(bench):
    bench.write("own.py", "def size(text):\n    len(text)\n")
    with pytest.raises(RecipeError, match="has no `return`"):
        bench.source(["a text"], signals={"size": "own.py:size"}).run()


def test_a_text_in_double_quotes_gets_a_hint(bench):
    with pytest.raises(RecipeError, match="single quotes, as in 'forum'"):
        bench.source(["a text"], drop_if={"x": 'id = "forum"'}).run()
