"""Speed of language ID, the rules and cleaning on one core, and their accuracy. Needs ../shared."""

import json
import os
import tempfile
import time
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl

from curation_assets.models.page_model.model import load_page_model
from curation_assets.project import Project, in_process
from curation_assets.recipe.loading import preset
from curation_assets.stages.filters.cleaning import cleaned_lines
from curation_assets.stages.filters.code import code_signals
from curation_assets.stages.filters.fineweb import cleaned_signals
from curation_assets.stages.filters.gopher import rule_signals
from curation_assets.stages.filters.identifiers import identify
from curation_assets.stages.filters.language_codes import parse_tag
from curation_assets.stages.filters.settings import Rules
from curation_assets.stages.filters.statistics import text_statistics
from curation_assets.text.edits import apply_edits
from curation_assets.text.segments import split_segments
from curation_assets.text.words import split_words

DATA = Path(os.environ.get("CURATE_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data"
MODEL, REFERENCE = DATA / "models/lid.176.ftz", DATA / "reference/fineweb_verdicts.parquet"


def read(name):
    return pl.read_ndjson(DATA / f"text/{name}.jsonl.gz")


def as_pages(texts):
    address, types = "https://www.example.com/news/2025/03/a-title-of-usual-length", ["og:article", "NewsArticle"]
    return texts.to_frame("text").with_columns(url=pl.lit(address), page_types=pl.lit(types))


def filter_as(name, model):
    rules = Rules(**preset(name)["rules"])

    def run(texts):
        documents = identify(
            texts, model, sample=True, normalise=preset(name)["language"].get("normalise", True)
        ).with_columns(text=texts)
        signals = rule_signals(documents, {}, rules.definitions, rules.prose_only)
        edits = cleaned_lines(documents, rules.clean)
        cleaned = {
            "text": apply_edits(texts, edits["edits"]),
            "cleaned_bytes": edits["edits"].list.len().replace(0, None),
        }
        cleaned_signals(signals.hstack(edits).with_columns(**cleaned), rules.definitions, rules.prose_only)

    return run


def megabytes_a_second(work, texts):
    work(texts.head(5))
    seconds = []
    for _ in range(2):
        start = time.process_time()
        work(texts)
        seconds.append(time.process_time() - start)
    return texts.str.len_bytes().sum() / 1e6 / min(seconds)


def speeds():
    web = pl.read_parquet(REFERENCE)["text"]
    inputs = {
        "web": web,
        "one-line": web.str.split("\n").explode().head(40_000),
        "books": read("books")["text"],
        "12 languages": read("multilingual_xquad_wiki")["text"],
    }
    work = {
        "split_words": split_words,
        "split_segments": split_segments,
        "language, builtin": lambda texts: identify(texts, None, sample=True, normalise=True),
        "language, lid.176.ftz": lambda texts: identify(texts, MODEL, sample=True, normalise=True),
        "code_signals": lambda texts: code_signals(pl.DataFrame({"text": texts, "file": "a.py", "fields": "{}"})),
        "text_statistics": lambda texts: text_statistics(texts.to_frame()),
        "page_model": lambda texts: load_page_model().judge(as_pages(texts)),
        "web: language to cleaned_signals": filter_as("web", None),
        "fineweb: the same": filter_as("fineweb", MODEL),
    }
    print(f"{'MB/s':34}" + "".join(f"{name:>14}" for name in inputs))
    for name, function in work.items():
        print(f"{name:34}" + "".join(f"{megabytes_a_second(function, texts):14.1f}" for texts in inputs.values()))


def language_accuracy():
    for name in ("multilingual_xquad_wiki", "multilingual_udhr"):
        labelled = read(name).drop_nulls("lang")
        truth = pl.Series([parse_tag(code).language for code in labelled["lang"]])
        for label, model in (("builtin", None), ("lid.176.ftz", MODEL)):
            right = identify(labelled["text"], model, sample=True, normalise=True)["language"] == truth
            print(f"{label} names the language of {right.sum()} of {len(right)} texts in {name}")


def kept(path, **keys):
    with tempfile.TemporaryDirectory() as folder:
        recipe = {"sources": {"web": {"path": str(path), "dedup": False, "pii": False, **keys}}, "shards": False}
        Path(folder, "recipe.yaml").write_text(json.dumps(recipe))
        project = Project(Path(folder), ())
        project.run((), workers=0, execute=in_process)
        return project.sql("SELECT kept FROM decisions ORDER BY key")["kept"]


def languages_passing():
    """Of the languages that the model names correctly, those in which a translation passes."""
    path, labels = DATA / "text/multilingual_udhr.jsonl.gz", read("multilingual_udhr")
    truth = pl.Series([code and parse_tag(code).language for code in labels["lang"]])
    for name, model in (("builtin", None), (str(MODEL), MODEL)):
        named = (identify(labels["text"], model, sample=True, normalise=True)["language"] == truth).fill_null(False)
        for chosen in ("web", "fineweb2"):
            passed = truth.filter(named & kept(path, preset=chosen, language={"model": name, "keep": "any"}))
            counts = f"{passed.n_unique()} of {truth.filter(named).n_unique()}"
            print(f"{chosen} with {Path(name).name} passes {counts} languages")


def rule_accuracy():
    fineweb = {"preset": "fineweb", "language": {"model": str(MODEL)}}
    peer = pl.read_parquet(REFERENCE)
    same = kept(REFERENCE, **fineweb) == peer["peer_filter"].is_null()
    print(f"fineweb agrees with datatrove on {same.sum()} of {len(same)} ({same.mean():.2%}); its reasons elsewhere:")
    print("   ", dict(peer.filter(~same)["peer_reason"].fill_null("kept").value_counts(sort=True).rows()))
    good = read("labelled_quality_dclm")["label"] == 1
    for keys in ({"preset": "web"}, fineweb):
        verdicts = kept(DATA / "text/labelled_quality_dclm.jsonl.gz", **keys)
        shares = verdicts.filter(good).mean(), verdicts.filter(~good).mean()
        print(f"{keys['preset']} keeps {shares[0]:.0%} of DCLM's good pages and {shares[1]:.0%} of its bad ones")


if __name__ == "__main__":
    speeds()
    language_accuracy()
    languages_passing()
    rule_accuracy()
