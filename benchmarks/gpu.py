"""Transformer scores, embeddings and GPT proxies on a GPU. It needs the extra `transformers`, and takes seven minutes.

python benchmarks/gpu.py [scoring] [proxies] [FOLDER]

The models have random weights, which take as long as trained ones. FOLDER is a copy of the default embedding model,
for a machine that cannot reach the hub.
"""

import sys
from pathlib import Path

import polars as pl
import torch
import transformers
from harness import DATA, WORK, Trial, show

from curation_assets import Project

FOLDER = WORK / "gpu"
MINILM = next((word for word in sys.argv[1:] if Path(word).is_dir()), "sentence-transformers/all-MiniLM-L6-v2")
DOCUMENTS = 120_000
LARGE_GPT = {"layers": 12, "width": 768, "context": 1024, "batch": 16, "vocabulary": 32_000, "learning_rate": 0.0003}


def crawl(count):
    """Numbered copies of the reference texts, so that the memo takes none for another."""
    texts = pl.read_parquet(DATA / "reference/fineweb_verdicts.parquet")["text"].str.slice(0, 8200)
    number, path = pl.int_range(count, eager=True), FOLDER / f"web-{count}.jsonl"
    pl.DataFrame({"text": number.cast(str) + " " + texts[number % len(texts)]}).write_ndjson(path)
    return path


def saved(name, *model):
    for part in (transformers.AutoTokenizer.from_pretrained(MINILM), *model):
        part.save_pretrained(FOLDER / name)
    return str(FOLDER / name)


def scoring():
    torch.manual_seed(0)
    base = saved("base", transformers.BertForSequenceClassification(transformers.BertConfig(num_labels=1)))
    small = saved("small", transformers.BertModel(transformers.BertConfig.from_pretrained(MINILM)))
    recipe = {"classifiers": {"base": {"kind": "transformer", "model": base}}, "embeddings": {"model": small}}
    cases = {
        "quality_scores": ("BERT-base, 512 tokens", {"quality": {"classifier": "base", "keep_top": 0.3}}),
        "embeddings": ("MiniLM, 256 tokens", {"dedup": {"semantic": True, "exact": False, "near": False}}),
    }
    path = crawl(DOCUMENTS)
    for asset, (label, source) in cases.items():
        for workers in (4, 16):
            project = Trial("gpu", path, {"preset": "none", **source}, tokenizer="bytes", **recipe)
            seconds = project.run(f"web/{asset}", workers=workers).seconds
            digest = Project(project.folder).planner().built(f"web/{asset}", "all").digest
            show(f"{label}, {workers} workers: the whole command", f"{DOCUMENTS / seconds:,.0f} a second, {digest[:8]}")


def proxies():
    path, wiki = crawl(20_000), FOLDER / "wiki.jsonl"
    pl.read_ndjson(DATA / "text/wiki_en.jsonl.gz").select(pl.col("text").str.slice(0, 3000)).head(200).write_ndjson(
        wiki
    )
    tokenizer = {"name": saved("tokenizer"), "end_of_text": "[SEP]"}
    for label, gpt, tokens in ("the default GPT", {}, "1M"), ("a GPT of 110M weights", LARGE_GPT, "3M"):
        experiments = {"evaluate": {"wiki": str(wiki)}, "proxy": "gpt", "gpt": gpt}
        project = Trial("gpu", path, {"preset": "none"}, experiments=experiments, tokenizer=tokenizer)
        timing = project.curate("ablate", "--vary", "sources.web.rules.min_words=50,200", "--tokens", tokens)
        show(f"Six proxies of {tokens} tokens, {label}: the whole command", f"{timing.seconds:.0f} s\n{timing.output}")


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    measures = [scoring, proxies]
    for measure in [each for each in measures if each.__name__ in sys.argv] or measures:
        measure()
