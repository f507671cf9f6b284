import numpy as np
import pytest

from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.shards.reading import ShardReader

pytestmark = pytest.mark.slow

PHASES = {"phases": [{"name": "main", "tokens": 20_000}, {"name": "anneal", "tokens": 3000}]}


@pytest.fixture(autouse=True)
def needs_torch():
    pytest.importorskip("torch")


def dataset_of(*arguments, **options):
    """PyTorch takes seconds to import, so only the tests that run import it."""
    from curation_assets.loader import ShardDataset

    return ShardDataset(*arguments, **options)


def steps(folder, ranks, workers=0, **options):
    """Each step's tensors, with the ranks' rows stacked."""
    import torch

    datasets = [dataset_of(folder, 6, rank=rank, world_size=ranks, **options) for rank in range(ranks)]
    loaders = [torch.utils.data.DataLoader(own, batch_size=None, num_workers=workers) for own in datasets]
    found = [
        {name: torch.cat([own[name] for own in step]).tolist() for name in step[0]}
        for step in zip(*loaders, strict=True)
    ]
    assert len(found) == len(datasets[0])
    return found


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_every_token_comes_once_in_order_and_any_ranks_resume(project):
    folder = project(mixture=PHASES).run().shards
    reader, lengths = ShardReader(folder), {"sequence_length": {"main": 64, "anneal": 100}}
    alone = steps(folder, 1, **lengths)
    stored = np.concatenate([reader.ids(shard["shard"], 0, 10**6) for shard in reader.manifest["shards"]])
    labels = [label for step in alone for row in step["labels"] for label in row]
    assert [label for label in labels if label != -100] == stored.tolist()
    assert [len(alone[step]["input_ids"][0]) for step in (0, -1)] == [64, 100]
    assert steps(folder, 2, workers=2, start_step=7, **lengths) == alone[7:]
    assert steps(folder, 3, start_step=len(alone) - 2, **lengths) == alone[-2:]
    assert steps(folder, 1, phases=["anneal"], **lengths)[-1] == alone[-1]


def test_packed_rows_come_with_their_documents_bounds(bench):
    shards = {"packing": "best_fit", "sequence_length": 8}
    folder = bench.source(["abc", "de"], {"tokenizer": "bytes", "shards": shards}).run().shards
    [step] = dataset_of(folder, 1)
    assert step["labels"].tolist() == [[97, 98, 99, 256, 100, 101, 256, -100]]
    assert step["position_ids"].tolist() == [[0, 1, 2, 3, 0, 1, 2, 0]]
    with pytest.raises(RecipeError, match="rows of 8 tokens, not 16"):
        dataset_of(folder, 1, 16)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_only_the_padding_of_packed_rows_is_ignored(project):
    bench = project(shards={"packing": "best_fit", "sequence_length": 16, "tokens": 8000})
    found = steps(bench.run().shards, 1, workers=2)
    labels = [label for step in found for row in step["labels"] for label in row if label != -100]
    assert sorted(labels) == sorted(token for text in bench.corpus() for token in [*text.encode(), 256])


def test_wrong_calls_and_short_files_are_named(project):
    folder = project().run().shards
    for options, message in [
        ({"sequence_length": None}, "needs a sequence_length"),
        ({"world_size": 4}, "4 ranks can share"),
        ({"rank": 1}, "not one of 1 ranks"),
        ({"start_step": 10**6}, "start_step is 1,000,000"),
        ({"phases": ["trian"]}, "did you mean 'train'"),
    ]:
        with pytest.raises(RecipeError, match=message):
            dataset_of(folder, 6, **{"sequence_length": 64} | options)
    (folder / "shard-00001.bin").write_bytes(b"")
    with pytest.raises(CurateError, match="shorter than its manifest"):
        list(dataset_of(folder, 6, 64))


def test_the_small_gpt_learns_from_it(project):
    from curation_assets.experiments.gpt import GptProxy
    from curation_assets.recipe.experiments import Gpt

    folder = project(shards={"packing": "best_fit", "sequence_length": 33}).run().shards
    dataset, reader = dataset_of(folder, 8), ShardReader(folder)
    settings = Gpt(layers=1, width=32, context=32, learning_rate=0.01)
    model, losses = GptProxy(settings, reader.ids(0, 0, 10**6), reader.tokenizer, seed=0), []
    for number, batch in enumerate(dataset):
        loss = model.nats(batch["input_ids"].numpy())[batch["labels"][:, 1:] != -100].mean()
        model.step(loss, number, len(dataset))
        losses.append(loss.item())
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:3])
