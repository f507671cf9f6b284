"""The classifier of blocks, and its file."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from curation_assets.models.trees import Forest
from curation_assets.stages.extract.blocks.features import Measures, describe, measure
from curation_assets.stages.extract.blocks.lexicon import Lexicon
from curation_assets.stages.extract.blocks.outline import PageOutline
from curation_assets.stages.extract.blocks.render import render
from curation_assets.stages.extract.blocks.scales import Values
from curation_assets.stages.extract.blocks.surroundings import LOOK_ALIKES

_SMOOTHING = 0.25


class Model(NamedTuple):
    lexicon: Lexicon
    forest: Forest

    def main_text(self, page: PageOutline) -> str:
        if not len(page.text):
            return ""
        measures = measure(page)
        return render(measures, self.chances(measures))

    def chances(self, measures: Measures) -> Values:
        """Each block's chance of being content, moved towards that of blocks styled like it, such as other posts."""
        chances = self.forest.chances(describe(measures, self.lexicon))
        group, weights = measures.around.ends[LOOK_ALIKES], np.sqrt(measures.size)
        usual = np.bincount(group, weights * chances)[group] / np.bincount(group, weights)[group]
        return np.asarray(chances + _SMOOTHING * (usual - chances))

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **self.lexicon._asdict(), **self.forest._asdict())


@cache
def load_model(path: Path) -> Model:
    with np.load(path, allow_pickle=False) as file:
        return Model(Lexicon(file["words"], file["names"]), Forest(file["splits"], file["leaves"]))
