import numpy as np
import polars as pl
import pytest

from curation_assets.experiments.passages import SURPLUS
from curation_assets.experiments.samples import draw, quotas_of, shares_of
from curation_assets.recipe.mixture import Mixture
from curation_assets.stages.mixture.allocation import Cell, allocate
from tests.prose import prose


def passages(random, cells=3):
    tokens = random.integers(1, 60, 90)
    return pl.DataFrame({"key": range(90), "group": np.arange(90) % cells, "tokens": tokens}).with_columns(
        offset=np.cumsum(tokens) - tokens
    )


def positions(pieces):
    return np.concatenate([np.arange(start, start + size) for start, size in pieces["offset", "tokens"].iter_rows()])


@pytest.mark.parametrize("seed", range(10))
def test_quotas_are_met_exactly_and_epochs_are_even(seed):
    random = np.random.default_rng(seed)
    stored, budget = passages(random), int(random.integers(10, 9000))
    quotas = quotas_of(random.dirichlet(np.full(6, 0.5)).reshape(2, 3), budget)
    drawn, cell = positions(draw(stored, quotas, seed)), np.repeat(stored["group"], stored["tokens"])
    assert len(drawn) == budget
    for phase, own in zip(quotas, np.split(drawn, [sum(quotas[0])]), strict=True):
        assert np.bincount(cell[own], minlength=3).tolist() == phase
    seen = np.bincount(drawn, minlength=len(cell))
    assert all(np.ptp(seen[cell == number]) <= 1 for number in range(3))


def test_seeds_draw_different_samples():
    stored = passages(np.random.default_rng(0))
    first, again, other = (set(positions(draw(stored, [[200] * 3], seed))) for seed in (0, 0, 1))
    assert first == again and len(first & other) < len(first) / 2


def test_a_proxy_has_the_real_run_s_phases_and_redistribution_in_small():
    phases = [{"name": "main", "share": 0.8}, {"name": "anneal", "share": 0.2, "weights": {"a": 1}}]
    mixture = Mixture(tokens="10M", weights={"a": 1, "b": 1}, redistribute=True, phases=phases)
    cells = [Cell("a", 50_000_000), Cell("b", 250_000)]
    assert quotas_of(shares_of(allocate(mixture, cells), cells), 1000) == [[700, 100], [200, 0]]


def test_documents_that_overlap_any_evaluation_set_are_left_out(study):
    question = {
        "question": "Which planet spins fastest?",
        "choices": ["the giant Jupiter", "small red Mars"],
        "gold": 0,
    }
    study.bench.write("quiz.jsonl", [question, question | {"question": prose(5, 2)}])
    leaks = [
        prose(1003),
        f"{prose(1)} {prose(2004).splitlines()[1].upper()} {prose(2)}",
        f"{prose(3)} Which planet spins fastest? A. the giant Jupiter B. small red Mars",
    ]
    study.bench.write("web.jsonl", [f"LEAK {text}" for text in leaks] + [prose(4, 200)])
    held_out = {name: {"path": f"{name}.jsonl", "held_out": True} for name in ("test", "quiz")}
    study.recipe(evaluate={"choose": "choose.jsonl"} | held_out)
    assert study.trained_on() == prose(4, 200) + "<|endoftext|>"
    study.bench.run()
    assert len(study.bench.corpus()) == 4


def test_the_validation_split_is_not_trained_on(study):
    text = study.recipe(mixture={"validation": 0.5}).trained_on()
    held_out = study.bench.run().version.artifact("mixture").stats["validation"]["web"]["documents"]
    assert held_out and text.count("<|endoftext|>") == 60 - held_out


def test_a_large_corpus_gives_only_a_few_budgets_of_passages(study):
    study.bench.write("web.jsonl", [prose(seed) for seed in range(3000, 3900)])
    assert 0.7 < len(study.trained_on("experiments.tokens=10K")) / (SURPLUS * 10_000) < 1.3


def test_a_small_budget_still_finds_every_cell(study):
    """By chance alone, a few budgets' worth of whole passages would often be none."""
    study.bench.write("web.jsonl", [prose(seed, 200) for seed in range(3000, 3010)])
    assert len(study.trained_on("experiments.tokens=100")) > 10_000


def test_purge_leaves_no_trace_of_a_text_that_proxies_trained_on(study):
    secret = "Zanzibar quokka " * 20
    study.bench.write("web.jsonl", [{"id": "secret", "text": secret}, *map(prose, range(30))])
    study.bench.run()
    study.ablate("sources.web.drop_if.short=length(text) < 0,length(text) < 200", set=["shards.format=olmo"])
    study.recipe(takedown={"ids": ["secret"]})
    assert study.json("gc", "--purge", "--yes")["purged"]["documents"] == 1
    for path in filter(lambda path: path.is_file(), study.bench.project().store.home.rglob("*")):
        stored = (
            repr(pl.read_parquet(path, glob=False).rows()).encode() if path.suffix == ".parquet" else path.read_bytes()
        )
        assert b"quokka" not in stored.replace(b"\\x00", b"").replace(b"\0", b""), path
    assert "quokka" not in study.trained_on()
