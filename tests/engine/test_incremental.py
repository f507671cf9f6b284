"""An edit recomputes only what it affects, and ends where a run from scratch would."""

import json
import os
import random
import shutil
from collections import defaultdict
from contextlib import suppress

import pytest

from curation_assets import CurateError, RecipeError
from curation_assets.project import in_process
from tests.faults.projects import shard_bytes
from tests.prose import prose
from tests.schema import QUESTION, edited, settings, write_side_files

SEEDS = int(os.environ.get("CURATE_SEEDS", 4))


def documents(seed, count=12):
    """Of all lengths, with copies, near copies, shared lines, addresses and leaks, also between files."""
    chance = random.Random(seed)
    endings = ["", "", "\nAsk anna@post.example.org for the key.", f"\n{QUESTION}", "\nAll of our letters go by sea."]
    return [
        {
            "text": prose(chance.randrange(30), chance.choice([3, 6, 8, 30, 31])) + chance.choice(endings),
            "id": f"d{seed * count + n}",
            "url": f"https://site{n % 3}.example/{seed}-{n}",
            "stars": n % 5,
            "license": "MIT" if n % 7 else "GPL-3.0",
            "repository": f"r{n // 3}",
        }
        for n in range(count)
    ]


@pytest.fixture
def bench(bench):
    for number, name in enumerate(["web/one/a", "web/one/b", "web/two/a", "notes"]):
        bench.write(f"{name}.jsonl", documents(number))
    bench.write("quiz.jsonl", [{"question": QUESTION}])
    rules = {"rules": {"min_words": 50, "min_usefulness": 0}}
    return bench.recipe(
        sources={"web": {"path": "web/{snapshot}/*.jsonl", **rules}, "notes": {"path": "notes.jsonl", **rules}},
        decontaminate={"benchmarks": {"quiz": "quiz.jsonl"}},
        tokenizer={"name": "bytes"},
        mixture={"tokens": 8000, "weights": {"web": 0.7, "notes": 0.3}, "max_epochs": 40},
        shards=True,
    )


def recipe_of(bench):
    return json.loads((bench.path / "recipe.yaml").read_text())


def edit(bench, key, value):
    bench.recipe(**edited(recipe_of(bench), {key: value}))


def test_a_second_run_and_a_moved_project_compute_nothing(bench, make_bench):
    first = bench.run()
    assert bench.run().computed == []
    moved = make_bench()
    shutil.copytree(bench.path, moved.path, dirs_exist_ok=True)
    again = moved.run()
    assert (again.computed, again.version.id) == ([], first.version.id)


def test_a_looser_threshold_measures_only_the_newly_admitted(bench):
    bench.run()
    kept = set(bench.sql("SELECT key FROM corpus"))
    edit(bench, "sources.web.rules.min_words", 20)
    plan = {(step.node.asset, step.status): step.reasons for step in bench.project().plan()}
    assert plan["web/filtered", "will run"] == ("rules.min_words: 50 -> 20",)
    assert {("web/tokens", "may run"), ("web/rule_signals", "up to date")} <= set(plan)

    run = bench.run()
    assert not {"web/documents", "web/language_scores", "web/rule_signals", "web/cleaned_signals"} & set(run.computed)
    assert not [asset for asset in run.computed if asset.startswith("notes/")]
    assert run.processed["web/tokens"] == len(set(bench.sql("SELECT key FROM corpus")) - kept) > 0

    edit(bench, "sources.web.rules.min_words", 50)
    assert bench.run().computed == []


def test_an_edit_that_changes_no_survivor_stops_at_its_decider(bench):
    bench.run()
    assert bench.run(set=["sources.web.rules.max_words=90000"]).computed == ["web/filtered"]


def test_a_weight_touches_only_the_mixture_and_what_follows(bench):
    bench.run()
    assert bench.run(set=["mixture.weights={web: 0.5, notes: 0.5}"]).computed == ["mixture", "shards"]


def test_a_new_file_or_snapshot_processes_only_itself(bench):
    bench.run()
    for name in ("web/one/c.jsonl", "web/three/a.jsonl"):
        bench.write(name, [prose(name, 9), prose(name + "!", 9)])
        run = bench.run()
        assert [run.processed[f"web/{asset}"] for asset in ("documents", "rule_signals", "signatures", "tokens")] == [
            2
        ] * 4
        assert {node.snapshot for node, built in run.results.items() if built.computed} == {name.split("/")[1], None}


def test_one_asset_is_built_for_a_range_of_snapshots_after_its_parents(bench):
    bench.write("web/zero/a.jsonl", documents(9))
    run = bench.run("web/filtered", snapshots=["one..two"])
    assert {node.snapshot for node in run.results} == {"one", "two"}
    assert (run.computed[0], run.computed[-1], run.version) == ("web/documents", "web/filtered", None)
    assert bench.run("web/filtered", snapshots=["two"], force=True).computed == ["web/filtered"]


def needs_no_server(setting):
    """Nor a model that would have to be fetched."""
    names = set(setting.key.split("."))
    unused = {"store", "workers", "automation", "experiments", "rephrase", "model", "file", "device"}
    return setting.kind not in ("llm", "transformer") and not names & unused


def edit_recipe(bench, chance):
    """Any setting of the schema, a block at a time, so that the many rules do not crowd out the rest."""
    blocks = defaultdict(list)
    for setting in filter(needs_no_server, settings()):
        blocks[setting.key.rpartition(".")[0]].append(setting)
    before = recipe_of(bench)
    while True:
        setting = chance.choice(chance.choice(list(blocks.values())))
        changes = chance.choice(setting.contexts) | {setting.key: chance.choice(setting.values or [None])}
        if ".bin" not in str(changes):
            with suppress(RecipeError):
                return bench.recipe(**edited(before, changes)).project().planner() and changes


def change(bench, chance):
    file = f"web/{chance.choice(['one', 'two', 'three'])}/{chance.choice('bc')}.jsonl"
    action = chance.choice(["recipe"] * 8 + ["write", "write", "remove", "side file", "takedown", "purge", "gc"])
    match action:
        case "recipe":
            return edit_recipe(bench, chance)
        case "write":
            bench.write(file, documents(chance.randrange(6), chance.randrange(8, 14))[chance.randrange(2) :])
        case "remove":
            (bench.path / file).unlink(missing_ok=True)
        case "side file":
            bench.write("quiz.jsonl", [{"question": chance.choice([QUESTION, prose(chance.randrange(30), 3)])}])
            bench.write("words.txt", chance.choice(["sea", "key"]))
            bench.write("mine.py", (bench.path / "mine.py").read_text().replace("len(text)", "-len(text)"))
        case "takedown" | "purge":
            bench.project().takedown(ids=[chance.choice(bench.sql("SELECT id FROM decisions ORDER BY key"))[0]])
            bench.project().purge(action == "purge")
        case "gc":
            bench.project().gc(True)
    return action


def outcome(bench, **options):
    """All that a user can see of a run, or None if it fails."""
    try:
        run = bench.project().run(execute=in_process, **options)
    except CurateError:
        return None
    views = [bench.sql(f"FROM {view} ORDER BY key") for view in ("decisions", "signals", "corpus")]
    return run.version.id, shard_bytes(run), repr(views)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, SEEDS))])
def test_random_changes_end_as_a_run_from_scratch_does(bench, make_bench, no_processes, seed):
    write_side_files(bench)
    edit(bench, "sources.web.signals", {"x": "mine.py:size"})
    edit(bench, "sources.web.quality", {"signal": "x", "keep_top": 0.9})
    edit(bench, "mixture.validation", {"share": 0.15})
    chance, history, compared = random.Random(seed), [], 0
    bench.run()
    for step in range(1, 17):
        before = recipe_of(bench)
        history.append(change(bench, chance))
        incremental = outcome(bench)
        if incremental is None or step % 4 == 0:
            fresh = make_bench()
            shutil.copytree(bench.path, fresh.path, ignore=shutil.ignore_patterns("data"), dirs_exist_ok=True)
            # Takedowns are an input that the store holds.
            for folder in bench.path.glob("data/curate/takedowns"):
                shutil.copytree(folder, fresh.path / "data/curate/takedowns")
            assert outcome(fresh) == incremental, history
            compared += incremental is not None
        if incremental is None:
            bench.recipe(**before)
    assert compared
