import numpy as np
import polars as pl
import pytest

from curation_assets.models.tokenizer import BYTES, Tokenizer
from curation_assets.recipe.experiments import Gpt
from curation_assets.resources.errors import CurateError
from tests.prose import prose

pytestmark = pytest.mark.slow

TINY = {"layers": 1, "width": 32, "context": 16, "vocabulary": 20, "learning_rate": 0.01}
TOKENIZER = Tokenizer(BYTES)
IDS = TOKENIZER.encode(pl.Series([prose(seed) for seed in range(30)]))[0]


@pytest.fixture(scope="module")
def new():
    pytest.importorskip("torch").set_num_threads(1)
    from curation_assets.experiments.gpt import GptProxy

    return lambda seed=0, device="cpu": GptProxy(Gpt(**TINY), IDS, TOKENIZER, seed, device)


@pytest.fixture(scope="module")
def proxy(new):
    return new().fit(IDS)


def bits(proxy, *sequences):
    return proxy.bits(np.concatenate(sequences), np.cumsum([0, *map(len, sequences)]))


def test_probabilities_sum_to_one_over_the_whole_vocabulary(proxy):
    costs = bits(proxy, *(np.append(IDS[:5], token) for token in range(TOKENIZER.vocabulary_size)))
    assert (2.0 ** -costs[5::6]).sum() == pytest.approx(1, abs=1e-4)


def test_a_score_depends_on_no_later_token_and_no_other_sequence(proxy):
    alone = bits(proxy, IDS[:9])
    assert bits(proxy, IDS[:14])[:9] == pytest.approx(alone, abs=1e-4)
    together = bits(proxy, IDS[100:150], IDS[:9], IDS[:0], IDS[7:9])
    assert together[50:59] == pytest.approx(alone, abs=1e-4) and (together > 0).all()


def test_it_learns_and_a_seed_decides_how(new, proxy):
    assert bits(proxy, IDS[:500]).mean() < 0.8 * bits(new(), IDS[:500]).mean()
    assert (bits(new().fit(IDS), IDS[:50]) == bits(proxy, IDS[:50])).all()
    assert (bits(new(1).fit(IDS), IDS[:50]) != bits(proxy, IDS[:50])).any()


def test_a_spoilt_corpus_ranks_below_the_clean_one(study, new):
    ablation = study.recipe(experiments={"proxy": "gpt", "gpt": TINY}).ablate(study.spoil())
    assert ablation.comparison.best == "path=web.jsonl"


def test_proxies_of_one_device_are_not_reused_for_another(study, new, monkeypatch):
    study.recipe(experiments={"proxy": "gpt", "gpt": TINY, "tokens": 1000, "seeds": 2, "device": "cpu"})
    study.ablate(study.spoil())
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    study.ablate(study.spoil(), set=["experiments.device=auto"])
    assert study.trainer.trained == 0
    with pytest.raises(CurateError, match="has no GPU"):
        study.ablate(study.spoil(), set=["experiments.device=cuda"])


def test_on_a_gpu_a_seed_decides_every_bit_and_the_loss_is_nearly_a_cpu_s(new, proxy):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")
    first, second = (bits(new(device="cuda").fit(IDS), IDS[:2000]) for _ in range(2))
    assert (first == second).all()
    assert first.mean() == pytest.approx(bits(proxy, IDS[:2000]).mean(), rel=0.02)
