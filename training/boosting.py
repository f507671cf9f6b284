"""Grow a forest with LightGBM."""

from typing import Any

import lightgbm
import numpy as np

from curation_assets.models.trees import Forest
from curation_assets.stages.extract.blocks.scales import Values
from curation_assets.text.buffers import Bytes

_PARAMETERS = {
    "objective": "cross_entropy",
    "num_leaves": 48,
    "learning_rate": 0.14,
    "feature_fraction": 0.2,
    "max_bin": 63,
    "min_data_in_leaf": 50,
    "lambda_l2": 50,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbosity": -1,
}


# Trees that split at the best bound do better on articles, and those that split at a random one on forums and manuals.
_KINDS = ({"num_iterations": 140}, {"num_iterations": 160, "extra_trees": True})


def grow(features: Bytes, labels: Values, weights: Values) -> list[lightgbm.Booster]:
    rows, weights = features.T.astype(np.float32), weights / weights.mean()
    data = lightgbm.Dataset(rows, labels, weight=weights, params=_PARAMETERS)
    return [lightgbm.train(_PARAMETERS | kind, data) for kind in _KINDS]


def as_forest(boosters: list[lightgbm.Booster]) -> Forest:
    """A forest that gives the mean of their log-odds."""
    trees = [tree["tree_structure"] for booster in boosters for tree in booster.dump_model()["tree_info"]]
    width = boosters[0].params["num_leaves"]
    # No byte exceeds 255, so the splits that a small tree leaves unused move nothing.
    splits = np.tile(np.array([0, 0, 255], np.uint16), (len(trees), width - 1, 1))
    leaves = np.zeros((len(trees), width), np.float32)

    def place(tree: int, node: dict[str, Any], leaf: int) -> None:
        if "leaf_value" in node:
            leaves[tree, leaf] = node["leaf_value"]
        else:
            splits[tree, node["split_index"]] = leaf, node["split_feature"], int(node["threshold"])
            place(tree, node["left_child"], leaf)
            place(tree, node["right_child"], node["split_index"] + 1)

    for tree, root in enumerate(trees):
        place(tree, root, 0)
    return Forest(splits, leaves / len(boosters))
