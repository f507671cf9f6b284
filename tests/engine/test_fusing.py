import numpy as np
import polars as pl
import pytest

from curation_assets.engine import fusing
from curation_assets.engine.asset import Node
from curation_assets.project import in_process
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store
from tests.prose import prose

WEB = {"path": "web/*.jsonl", "preset": "none", "rules": {"min_words": 50, "clean": {}}, "dedup": {}, "pii": {}}


def write(bench, files=3, **keys):
    for number in range(files):
        bench.write(f"web/{number}.jsonl", [prose(10 * number + n, 3 + n) + "\nann@mail.org" for n in range(5)])
    return bench.recipe(sources={"web": WEB | keys}, shards={}, tokenizer="bytes")


@pytest.fixture(autouse=True)
def a_part_a_file(monkeypatch):
    monkeypatch.setattr("curation_assets.stages.read.tasks.SMALL_FILE_BYTES", 0)


def test_a_text_is_read_once_before_dedup_and_once_after(bench, monkeypatch):
    documents = write(bench).run("documents").results[Node("web/documents", "all")].artifact
    read, real = [], Store.read_bytes
    monkeypatch.setattr(Store, "read_bytes", lambda store, table: read.append(table) or real(store, table))
    bench.run()
    assert [read.count(part.tables["text"]) for part in documents.parts.values()] == [2, 2, 2]


def test_fused_and_single_assets_give_and_report_the_same(make_bench, monkeypatch):
    def history(bench):
        runs = [
            write(bench).run(),
            *(bench.run(set=[f"sources.web.rules.min_words={count}"]) for count in (70, 20, 21)),
        ]
        return [(run.version.id, run.shards.name, run.processed, sorted(run.computed)) for run in runs]

    fused = history(make_bench())
    monkeypatch.setattr(fusing, "MAX_MEMORY", 0)
    assert history(make_bench()) == fused
    assert len({shards for _, shards, _, _ in fused}) == 3


def test_only_the_assets_asked_for_are_worked_on(bench):
    write(bench).run("cleaned_lines")
    assert bench.run().processed["web/cleaned_signals"] == 15


@pytest.mark.parametrize(("fault", "message"), [("1 / 0", "ZeroDivisionError"), ("os._exit(1)", "a worker died")])
def test_a_fault_is_that_of_its_own_asset_and_holds_up_no_other(bench, fault, message):
    bench.write("my.py", f"import os\ndef score(text):\n    return {fault}\n")
    write(bench, signals={"mine": "my.py:score"}, drop_if={"low": "mine < 1"})
    builders = []
    with pytest.raises(CurateError, match=message):
        bench.project().run(
            workers=1, execute=lambda builder, *rest: in_process(builders.append(builder) or builder, *rest)
        )
    assert [node.asset for node in builders[0].failures] == ["web/mine_signal"]
    assert Node("web/cleaned_signals", "all") in builders[0].results


def test_an_error_counts_though_a_second_try_would_pass(bench):
    """The check on undeclared files is such an error, where a library keeps what it has read."""
    bench.write("my.py", "tries = [0]\ndef score(text):\n    tries[0] += 1\n    return 1 / (tries[0] - 1)\n")
    with pytest.raises(CurateError, match="ZeroDivisionError"):
        write(bench, signals={"mine": "my.py:score"}).run()


def test_a_step_that_has_failed_is_left_out_of_later_tasks(bench, tmp_path):
    called = f"os.mkdir({str(tmp_path / 'calls')!r} + os.urandom(8).hex())"
    bench.write("my.py", f"import os\ndef score(text):\n    {called}\n    return 1 / 0\n")
    with pytest.raises(CurateError, match="ZeroDivisionError"):
        write(bench, files=12, signals={"mine": "my.py:score"}).run()
    assert len(list(tmp_path.glob("calls*"))) == 1


def test_later_steps_see_a_table_as_it_was_stored(tmp_path):
    store, reused = Store(tmp_path), np.zeros(3)
    with store.reading_once():
        table = store.put(pl.DataFrame({"score": reused}))
        reused += 1
        assert store.read(table)["score"].sum() == 0


def test_an_edit_that_changes_no_survivor_shows_no_later_asset_at_work(bench):
    write(bench).run()
    shown = set()
    bench.run(set=["sources.web.rules.max_words=9999"], progress=lambda node, *_: shown.add(node.asset))
    assert shown == {"web/filtered"}


def test_many_classes_are_each_made_once(bench, tmp_path):
    made = f"os.mkdir({str(tmp_path / 'made')!r} + os.urandom(8).hex())"
    code = "class S{}:\n    def __init__(self): {}\n    def __call__(self, text): return 1\n"
    bench.write("my.py", "import os\n" + "".join(code.format(number, made) for number in range(18)))
    write(bench, signals={f"s{number}": f"my.py:S{number}" for number in range(18)}).run()
    assert len(list(tmp_path.glob("made*"))) == 18
