"""Train the built-in page model, or cross-validate it by site."""

import argparse
from pathlib import Path

from curation_assets.models.page_model.model import WEIGHTS
from training.page_model.evaluate import held_out, report, with_verdicts
from training.page_model.labels import labelled
from training.page_model.texts import collect
from training.page_model.train import train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder of outside data")
parser.add_argument("packages", type=Path, help="the folder that fetch-packages filled")
parser.add_argument("--cross-validate", action="store_true", help="print figures for held-out sites, and save no model")
arguments = parser.parse_args()
texts = collect(arguments.data, arguments.packages)
if arguments.cross_validate:
    report(with_verdicts(held_out(texts, arguments.data)), arguments.data)
else:
    train(labelled(texts)).save(WEIGHTS)
