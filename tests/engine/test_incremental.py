"""An edit recomputes only what it affects, and ends where a run from scratch would."""

import json
import random
import shutil

import pytest

from tests.faults.projects import shard_bytes
from tests.prose import prose

QUESTION = (
    "If a train leaves the northern depot at nine and covers forty miles each hour, when does it reach the coast?"
)


def documents(seed, count=12):
    """Of all lengths, with copies, near copies, shared lines, addresses and leaks, also between files."""
    chance = random.Random(seed)
    endings = ["", "", "\nAsk anna@post.example.org for the key.", f"\n{QUESTION}", "\nAll of our letters go by sea."]
    return [
        {"text": prose(chance.randrange(30), chance.choice([3, 6, 8, 30, 31])) + chance.choice(endings), "stars": n % 5}
        for n in range(count)
    ]


@pytest.fixture
def bench(bench):
    for number, name in enumerate(["web/one/a", "web/one/b", "web/two/a", "notes"]):
        bench.write(f"{name}.jsonl", documents(number))
    bench.write("quiz.jsonl", [{"question": QUESTION}])
    return bench.recipe(
        sources={"web": {"path": "web/{snapshot}/*.jsonl"}, "notes": {"path": "notes.jsonl"}},
        decontaminate={"benchmarks": {"quiz": "quiz.jsonl"}},
        tokenizer="bytes",
        mixture={"tokens": 8000, "weights": {"web": 0.7, "notes": 0.3}, "max_epochs": 40},
        shards=True,
    )


def edit(bench, key, value):
    recipe = json.loads((bench.path / "recipe.yaml").read_text())
    *parents, last = key.split(".")
    block = recipe
    for name in parents:
        block[name] = block[name] if isinstance(block.get(name), dict) else {}
        block = block[name]
    block[last] = value
    bench.recipe(**recipe)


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


EDITS = {
    "sources.web.rules.min_words": [20, 50, 70],
    "sources.notes.rules": [True, False],
    "sources.web.dedup.near.threshold": [0.6, 0.8, 0.99],
    "sources.web.dedup.scope": ["snapshot", "source"],
    "sources.web.dedup.lines": [False, {"max_count": 2}],
    "sources.web.dedup.before_rules": [True, False],
    "sources.notes.dedup.passages": [True, False],
    "sources.web.pii": [True, False],
    "sources.web.drop_if": [{}, {"dull": "stars = 0"}, {"popular": "cluster_size > 2"}],
    "mixture.seed": [0, 1],
    "mixture.weights": [{"web": 0.5, "notes": 0.5}, {"web": 0.9, "notes": 0.1}],
}


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_end_as_a_run_from_scratch_does(bench, make_bench, pool, seed):
    chance = random.Random(seed)
    bench.run()
    for step in range(1, 9):
        file = f"web/{chance.choice(['one', 'two', 'three'])}/{chance.choice('bc')}.jsonl"
        match chance.choice(["recipe", "recipe", "recipe", "write", "write", "remove"]):
            case "recipe":
                for key in chance.sample(list(EDITS), 2):
                    edit(bench, key, chance.choice(EDITS[key]))
            case "write":
                bench.write(file, documents(chance.randrange(6), chance.randrange(8, 14))[chance.randrange(2) :])
            case "remove":
                (bench.path / file).unlink(missing_ok=True)
        incremental = bench.run()
        if step % 4 == 0:
            fresh = make_bench()
            shutil.copytree(bench.path, fresh.path, ignore=shutil.ignore_patterns("data"), dirs_exist_ok=True)
            scratch = fresh.run(workers=pool)
            assert shard_bytes(incremental) == shard_bytes(scratch)
            assert incremental.version.id == scratch.version.id
            for view in ("decisions", "signals", "corpus"):
                assert bench.sql(f"FROM {view} ORDER BY key") == fresh.sql(f"FROM {view} ORDER BY key")
