"""What `dedup.semantic` drops of reworded questions and of unrelated texts, with the default embedding model.

python benchmarks/semantic_dedup.py [FOLDER]

With a folder, its store is kept, and a second run embeds nothing.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from dedup import TEXTS, read

from curation_assets.models.embeddings import vectors
from curation_assets.project import Project


def texts():
    """Only the rewordings duplicate anything, and each comes after its question."""
    reworded = pl.read_parquet(TEXTS.parent / "rephrased" / "questions.parquet").filter(benchmark="gsm8k")
    return {
        "GSM8K test questions": pl.read_ndjson(TEXTS.parent / "benchmarks" / "gsm8k" / "test.jsonl")["question"],
        "their rewordings": reworded["text"],
        "web pages": read("web_c4")["text"].head(500),
        "source files": read("code")["text"].sample(300, seed=0),
    }


def by_brute_force(project, threshold):
    planner = project.planner()
    selection = planner.graph.assets["all/semantic_duplicates"].arguments["documents"]
    batches = selection.batches(planner.built, planner.graph.flows["all"].snapshots[0])
    documents = pl.concat(batch.read(["record", "embedding"]) for batch in batches).sort("record")
    matrix = vectors(documents["embedding"])
    similar, kept = matrix @ matrix.T >= threshold, np.zeros(len(matrix), bool)
    for row in range(len(matrix)):
        kept[row] = not similar[row, kept].any()
    return set(documents["record"].filter(~kept))


def main(folder):
    folder.mkdir(exist_ok=True)
    documents = pl.concat(own.to_frame("text").with_columns(kind=pl.lit(kind)) for kind, own in texts().items())
    documents.write_ndjson(folder / "all.jsonl")
    for threshold in (0.9, 0.95, 0.99):
        source = {"path": "all.jsonl", "preset": "none", "dedup": {"semantic": {"threshold": threshold}}}
        (folder / "recipe.yaml").write_text(json.dumps({"sources": {"all": source}, "shards": False}))
        project = Project(folder)
        project.run(workers=0)
        verdicts = project.sql("SELECT record, reason FROM decisions ORDER BY record").hstack(documents)
        counts = verdicts.group_by("kind", maintain_order=True).agg(
            texts=pl.len(),
            near=pl.col("reason").is_in(["exact_duplicate", "near_duplicate"]).sum(),
            semantic=(pl.col("reason") == "semantic_duplicate").sum(),
            by_cosine_alone=pl.col("record").is_in(by_brute_force(project, threshold)).sum(),
        )
        print(f"threshold {threshold}", counts, sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else temporary))
