"""The earlier names of the sampler, for validation.py."""

from curation_assets.engine import cuts, sampling

Counts, Ranks, rank = cuts.Counts, sampling.Draws, sampling.draws
