"""`curate ablate` on one crawl and budget: `web` against its rules alone, `fineweb` and `c4`. Needs ../shared."""

import json

import polars as pl
from harness import DATA, FINEWEB, WORK, Trial

import curation_assets.stages.extract.engines  # noqa: F401  (It registers the extractors.)
from curation_assets.io.extractors import Page, extract_pages
from curation_assets.recipe.extract import Extract

FOLDER = WORK / "page_model"
RULES_ALONE = {"min_usefulness": False, "min_words": 50, "min_alphabetic_words": 0.75, "min_stop_words": 2}
RULES_ALONE |= {"min_mean_word_length": 3, "max_mean_word_length": 10}


def written(name, table):
    FOLDER.mkdir(parents=True, exist_ok=True)
    table.write_parquet(FOLDER / f"{name}.parquet")
    return str(FOLDER / f"{name}.parquet")


def crawl():
    """Every variant gets the same text, so that only the filters differ."""
    pages = pl.concat(pl.read_parquet(path, columns=["url", "html"]) for path in sorted(DATA.glob("page*/*.parquet")))
    found = extract_pages((Page(html, url=url) for url, html in pages.iter_rows()), Extract())
    extracted = pages.select("url", text=pl.Series([page.text for page in found])).drop_nulls("text")
    return written("crawl", pl.concat([extracted, pl.read_parquet(DATA / "topics/web.parquet").select("url", "text")]))


def evaluation_sets():
    """None of these played a part in training the page model."""

    def read(name, *columns):
        table = pl.read_ndjson(DATA / name, schema=dict.fromkeys(columns, pl.String))
        return table.select(text=pl.concat_str(columns, separator="\n"))

    articles = pl.read_ndjson(DATA / "text/multilingual_xquad_wiki.jsonl.gz").filter(lang="en").select("text")
    sets = {
        "news": read("text/labelled_neardup_articles.jsonl.gz", "text").head(200),
        "wiki": articles,
        "code": read("benchmarks/humaneval/HumanEval.jsonl.gz", "prompt", "canonical_solution"),
        "maths": read("benchmarks/gsm8k/test.jsonl", "question", "answer").head(400),
    }
    return {name: written(name, table) for name, table in sets.items()}


if __name__ == "__main__":
    path = crawl()
    variants = [{"rules": RULES_ALONE}, {"preset": "web"}, FINEWEB, {"preset": "c4"}]
    values = ",".join(json.dumps({"path": path, **variant}) for variant in variants)
    project = Trial("page_model", path, {}, experiments={"evaluate": evaluation_sets()})
    print(project.curate("ablate", "--vary", f"sources.web={values}", "--tokens", "3M", "--workers", 1).output)
