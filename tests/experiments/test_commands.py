"""The commands as users type them, on a real Dagster instance."""

import dagster as dg
import pytest

from curation_assets.definitions import build_definitions
from curation_assets.orchestration.instance import open_instance

pytestmark = pytest.mark.usefixtures("no_processes")


def latest(study, name):
    with open_instance(study.bench.project().store) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey(["experiments", name]))
        return event.asset_materialization.metadata, instance.get_run_by_id(event.run_id)


def test_ablate_prints_a_verdict_writes_a_plot_and_is_in_dagster_s_history(study, tmp_path):
    study.bench.project().run()
    edit = study.spoil()
    result = study.bench.cli("ablate", "--vary", edit, "--tokens", "5K", "--seeds", 4, "--plot", tmp_path / "a.svg")
    assert "5K tokens each, 4 seeds" in result.stdout and "Best on choose: path=web.jsonl" in result.stdout
    assert "<svg" in (tmp_path / "a.svg").read_text()
    metadata, run = latest(study, "ablation")
    assert run.is_success and edit in metadata["command"].value and "Best on" in metadata["conclusion"].value
    assert latest(study, "proxy_runs")[0]["trained"].value == 8

    again = study.json("ablate", "--vary", edit, "--tokens", "5K")
    assert (again["computed"], again["trained"], again["best"]) == ([], 0, "path=web.jsonl")
    assert (tmp_path / again["plot"]).read_bytes().startswith(b"\x89PNG")


def test_mix_search_ends_in_a_block_to_paste(study):
    study.recipe(["web", "sums"])
    result = study.bench.cli("mix", "search", "--trials", 8, "--tokens", "5K")
    assert result.stdout.splitlines()[-3] == "weights:"
    assert result.stdout.splitlines()[-1] in latest(study, "mixture_search")[0]["weights"].value
    assert study.bench.project().versions.current() is None
    assert set(study.json("mix", "search", "--method", "doremi", "--tokens", "5K")["weights"]) == {"sums", "web"}


def test_the_graph_has_experiments_only_if_the_recipe_does(study):
    def graph():
        return build_definitions(study.bench.path / "recipe.yaml").resolve_asset_graph()

    passages = graph().get(dg.AssetKey(["experiments", "passages"]))
    assert {dg.AssetKey(["web", "tokens"]), dg.AssetKey(["experiments", "sets", "test"])} <= passages.parent_keys
    assert not passages.is_executable
    study.bench.source(["text"])
    assert not graph().has(passages.key)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ablate", "--vary", "sources.web.rules.min_words=5,x"], "sources.web.rules.min_words: must be"),
        (["ablate", "--vary", "tokenizer=a,b", "--plot", "plot.txt"], "--plot"),
        (["ablate", "--vary", "sources.web.pii=true,false", "--tokens", "lots"], "not a whole amount"),
        (["ablate", "--vary", "sources.web.pii=true,false", "--set", "experiments.evaluate.test=no.txt"], "no file"),
        (["mix", "search"], "two or more sources"),
        (["mix", "search", "--method", "doremi", "--trials", 9], "are for --method regmix"),
        (["mix", "--tokens", "1B", "search"], "go after the word search"),
    ],
)
def test_a_wrong_call_exits_with_2(study, arguments, message):
    result = study.bench.cli(*arguments)
    assert result.exit_code == 2 and message in result.stderr
