"""DoReMi (Xie et al., 2023): Group DRO moves weight to the pools where a proxy lags a reference model the most.

It reads no evaluation set. The result is the mean of the weights over the proxy's training.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from curation_assets.experiments.samples import ProxyCorpus, Quotas, draw, quotas_of
from curation_assets.experiments.trials import train
from curation_assets.recipe.experiments import Gpt, Ngram
from curation_assets.resources.errors import CurateError
from curation_assets.stages.mixture.supply import Floats

_STEP_SIZE, _SMOOTHING = 1.0, 1e-3  # The paper's.
_ROUNDS = 20
_PROBE_SHARE, _PROBE_PASSAGES = 0.1, 64


def reweighted(weights: Floats, excess: Floats) -> Floats:
    """One exponentiated-gradient step on each pool's excess loss, in nats a token."""
    raised = weights * np.exp(_STEP_SIZE * excess)
    return np.asarray((1 - _SMOOTHING) * raised / raised.sum() + _SMOOTHING / len(weights))


@dataclass(frozen=True)
class Doremi:
    corpus: ProxyCorpus
    model: Ngram | Gpt
    device: str
    reference: Quotas
    pools: dict[str, list[float]]
    """Each pool's shares by cell."""
    seed: int

    def __call__(self) -> list[float]:
        steps = self._in_rounds() if isinstance(self.model, Ngram) else self._by_gradient(self.model)
        weights: list[float] = np.mean(list(steps), axis=0).tolist()
        return weights

    @property
    def _budget(self) -> int:
        return sum(map(sum, self.reference))

    def _by_gradient(self, settings: Gpt) -> Iterator[Floats]:
        """As in the paper: each batch has as much of every pool, and the weights scale their losses."""
        import torch

        from curation_assets.experiments.gpt import GptProxy

        ids, tokenizer = self.corpus.sample(self.reference, self.seed).ids, self.corpus.tokenizer
        reference = GptProxy(settings, ids, tokenizer, self.seed, self.device).fit(ids)
        proxy = GptProxy(settings, ids, tokenizer, self.seed + 1, self.device)
        rows = -(-settings.batch // len(self.pools))
        steps = max(self._budget // (len(self.pools) * rows * settings.context), 1)
        quotas = [quotas_of(np.array([shares]), steps * rows * settings.context) for shares in self.pools.values()]
        streams = [proxy.batches(self.corpus.sample(own, self.seed + 1).ids, rows) for own in quotas]
        weights = np.full(len(self.pools), 1 / len(self.pools))
        for number, batches in enumerate(zip(*streams, strict=True)):
            windows = np.concatenate(batches)
            losses = proxy.nats(windows).view(len(self.pools), -1)
            with torch.no_grad():
                excess = (losses - reference.nats(windows).view_as(losses)).clamp(min=0).mean(dim=1)
            yield (weights := reweighted(weights, excess.cpu().numpy()))
            proxy.step(losses.mean(dim=1) @ losses.new_tensor(weights), number, steps)

    def _in_rounds(self) -> Iterator[Floats]:
        """Counts take no gradient, so the proxy grows instead: each round adds text in the shares of the weights.

        Counts also recall all that they have seen, so losses are taken on passages that neither model trains on.
        """
        passages, pools = self.corpus.passages().sort("key"), np.array([*self.pools.values()])
        spare = passages.filter(pl.int_range(pl.len()).over("group") > 0)  # Every cell keeps something to train on.
        probes = [spare.filter(pl.col("group").is_in(np.flatnonzero(shares).tolist())) for shares in pools]
        for name, probe in zip(self.pools, probes, strict=True):
            if probe.is_empty():
                raise CurateError(f"{name} is too small for DoReMi, which sets some of each pool aside")
        probes = [probe.head(min(int(len(probe) * _PROBE_SHARE) + 1, _PROBE_PASSAGES)) for probe in probes]
        rest, texts = passages.join(pl.concat(probes), "key", how="anti"), [*map(self.corpus.read, probes)]

        def nats(quotas: Quotas, seed: int) -> list[Floats]:
            model = train(self.model, self.corpus.read(draw(rest, quotas, seed)), self.corpus.tokenizer, seed)
            return [model.bits(*text) * np.log(2) for text in texts]

        reference = nats(self.reference, self.seed)
        weights = seen = np.full(len(pools), 1 / len(pools))
        for number in range(1, _ROUNDS + 1):
            losses = nats(quotas_of(seen[None] @ pools, self._budget * number // _ROUNDS), self.seed + 1)
            excess = [np.maximum(own - theirs, 0).mean() for own, theirs in zip(losses, reference, strict=True)]
            yield (weights := reweighted(weights, np.array(excess)))
            seen = seen + weights
