"""Train the model of the `blocks` extractor on tables of labelled pages, or cross-validate it by site."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from curation_assets.stages.extract.blocks.features import describe
from curation_assets.stages.extract.blocks.model import Model
from curation_assets.stages.extract.engines import BLOCKS_MODEL
from training.boosting import as_forest, grow
from training.examples import Example, read_examples
from training.lexicon import Votes
from training.variants import variant

FOLDS = 5
_LEXICON_FOLDS = 7
_VARIANTS = 7
# Most blocks are menu entries of little weight. A sample of the blocks lighter than this, weighted up, does as well.
_LIGHT = 0.12


def train(examples: list[Example]) -> Model:
    random = np.random.default_rng(0)
    votes = Votes(examples)
    # The trees learn from what a lexicon says of sites that it has not seen, as will be the case in use.
    sites = {example.site for example in examples}
    lexicons = [
        votes.lexicon(site for site in sites if site % _LEXICON_FOLDS != fold) for fold in range(_LEXICON_FOLDS)
    ]
    features, labels, weights = [], [], []
    for example in examples:
        for page in example, *(variant(example, random) for _ in range(_VARIANTS)):
            drawn = random.random(len(page.weights)) < page.weights / _LIGHT
            features.append(describe(page.measures, lexicons[page.site % _LEXICON_FOLDS])[:, drawn])
            labels.append(page.labels[drawn])
            weights.append(page.weights[drawn].clip(_LIGHT))
    booster = grow(np.hstack(features), np.concatenate(labels), np.concatenate(weights))
    return Model(votes.lexicon(sites), as_forest(booster))


def cross_validate(examples: list[Example]) -> pl.DataFrame:
    """Each page's text, from a model that has seen no page of its site."""
    rows = []
    for fold in range(FOLDS):
        model = train([example for example in examples if example.site % FOLDS != fold])
        held_out = (example for example in examples if example.site % FOLDS == fold)
        rows += [(example.table, example.url, model.main_text(example.measures.page)) for example in held_out]
    return pl.DataFrame(rows, ["table", "url", "text"], orient="row")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", type=Path, nargs="+", help="Parquet tables or folders of them, as docs/extraction.md describes"
    )
    parser.add_argument("--cross-validate", type=Path, metavar="FOLDER", help="write held-out texts, and no model")
    arguments = parser.parse_args()
    tables = [table for path in arguments.tables for table in (sorted(path.glob("*.parquet")) or [path])]
    examples = [example for table in tables for example in read_examples(table)]
    if not examples:
        parser.error("the tables hold no labelled pages")
    if arguments.cross_validate:
        arguments.cross_validate.mkdir(parents=True, exist_ok=True)
        for (table,), texts in cross_validate(examples).group_by("table"):
            texts.select("url", "text").write_parquet(arguments.cross_validate / f"{table}.parquet")
    else:
        train(examples).save(BLOCKS_MODEL)


if __name__ == "__main__":
    main()
