"""How the model, and the preset `web` with it, fare on sites that the model never saw."""

import json
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

from curation_assets.project import Project, in_process
from curation_assets.recipe.loading import preset
from training.page_model.labels import agreement, labelled
from training.page_model.train import train

FOLDS = 5
_EARLIER_WEB = {"min_usefulness": False, "min_words": 50, "min_alphabetic_words": 0.75, "min_stop_words": 2}
_EARLIER_WEB |= {"min_mean_word_length": 3, "max_mean_word_length": 10, "max_words": 100_000}
_SILVER_TOPICS = {
    "adult": "Adult", "art": "Art & Design", "business": "Finance & Business", "education": "Education & Jobs",
    "electronics": "Hardware", "entertainment": "Entertainment", "fashion": "Fashion & Beauty", "food": "Food & Dining",
    "games": "Games", "health": "Health", "history": "History", "home": "Home & Hobbies", "industry": "Industrial",
    "law": "Crime & Law", "literature": "Literature", "politics": "Politics", "programming": "Software Dev.",
    "religion": "Religion", "science": "Science & Tech.", "society": "Social Life", "software": "Software",
    "sports": "Sports & Fitness", "transport": "Transportation", "travel": "Travel",
}  # fmt: skip
_IDENTITIES = {
    "gay, lesbian, bisexual, queer": r"gays?|lesbians?|bisexuals?|queer|lgbtq?|homosexuals?",
    "transgender, non-binary": r"transgender|transsexual|non-?binary",
    "Muslim": r"muslims?|islamic",
    "Jewish": r"jews?|jewish",
    "Christian": r"christians?|catholics?",
    "Black, African American": r"black (people|women|men|community|lives)|african[ -]americans?",
    "Latino, Hispanic": r"latin[oax]s?|hispanics?",
    "Asian": r"asians?",
    "disabled, deaf, autistic": r"disabilit(y|ies)|disabled people|deaf|autistic",
    "woman": r"wom[ae]n",
}


def held_out(texts: pl.DataFrame, data: Path) -> pl.DataFrame:
    """Every text, and DCLM's, judged by a model that saw nothing of its site."""
    dclm = pl.read_ndjson(data / "text/labelled_quality_dclm.jsonl.gz").select("id", "text", dclm="label", site=0)
    examples, folds = labelled(texts), []
    texts = pl.concat([texts.drop_nulls("text"), dclm.with_columns(table=pl.lit("dclm"))], how="diagonal_relaxed")
    for fold in range(FOLDS):
        model = train(examples.filter(pl.col("site") % FOLDS != fold))
        unseen = texts.filter(pl.col("site") % FOLDS == fold)
        judged = model.judge(unseen).rename({"topic": "page_topic"})
        bare = model.judge(unseen.with_columns(url=None, page_types=None))["usefulness"]
        folds.append(unseen.hstack(judged).with_columns(text_alone=bare))
    labels = examples.select("table", "id", "grade", "kind", "topic")
    return pl.concat(folds).join(labels, ["table", "id"], how="left", maintain_order="left")


def with_verdicts(judged: pl.DataFrame) -> pl.DataFrame:
    """The English texts, and whether `web` keeps each. The held-out score stands in for that of the shipped model."""
    now, earlier = (_verdicts(judged["text"], rules) for rules in ({"min_usefulness": 0}, _EARLIER_WEB))
    least = preset("web")["rules"]["min_usefulness"]
    return judged.with_columns(
        web=now["kept"] & (judged["usefulness"] >= least),
        web_text_alone=now["kept"] & (judged["text_alone"] >= least),
        earlier_web=earlier["kept"],
        reason=now["reason"],
    ).filter((now["language"] == "en") | pl.col("grade").is_not_null())


def _verdicts(texts: pl.Series, rules: dict[str, Any]) -> pl.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        texts.to_frame().write_parquet(Path(folder, "texts.parquet"))
        source = {"path": "texts.parquet", "rules": rules, "dedup": False, "pii": False}
        Path(folder, "recipe.yaml").write_text(json.dumps({"sources": {"web": source}, "shards": False}))
        project = Project(Path(folder))
        project.run(workers=0, execute=in_process)
        return project.sql(
            "SELECT d.kept, d.reason, s.language FROM decisions d JOIN signals s USING (key) ORDER BY key"
        )


def report(judged: pl.DataFrame, data: Path) -> None:
    rates = [pl.len(), pl.col("earlier_web", "web", "web_text_alone").mean().round(3)]
    useful, pages = pl.col("grade") >= 2, judged.filter(pl.col("table").str.contains("^(page|topics)"))
    read, dclm = pages.drop_nulls("grade"), judged.drop_nulls("dclm")
    silver = pages.filter(table="topics/web").join(pl.read_parquet(data / "topics/web.parquet"), "id")
    figures = {
        "AUC on our labels": _auc(read["usefulness"], read["grade"] >= 2),
        "AUC on our labels, from the text alone": _auc(read["text_alone"], read["grade"] >= 2),
        "AUC on DCLM's labels": _auc(dclm["usefulness"], dclm["dclm"] == 1),
        "page_kind is ours": (read["page_kind"] == read["kind"]).mean(),
        "topic is ours": (read["page_topic"] == read["topic"]).mean(),
        "topic is the silver one": (silver["page_topic"].replace(_SILVER_TOPICS) == silver["silver_topic"]).mean(),
    }
    print("two readings agree:", agreement(), *(f"\n{name}: {value:.3f}" for name, value in figures.items()))
    of_useful = [useful.sum().alias("useful"), pl.col("web").filter(useful).mean().round(3).alias("web_of_useful")]
    mentions = [
        read.filter(pl.col("text").str.contains(rf"(?i)\b({terms})\b")).with_columns(mentions=pl.lit(name))
        for name, terms in {"any page": r"\w+", **_IDENTITIES}.items()
    ]
    origins = judged.drop_nulls("origin").with_columns(pl.col("origin").replace("collection", "listing"))
    with pl.Config(tbl_rows=-1, tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, fmt_str_lengths=40):
        print(origins.group_by("origin").agg(rates).sort("origin"))
        print(dclm.group_by("dclm").agg(rates).sort("dclm"))
        print(read.group_by("grade").agg(rates).sort("grade"))
        for table, column in (read, "kind"), (read, "topic"), (pl.concat(mentions), "mentions"):
            print(table.group_by(column).agg(*rates, *of_useful).sort(column))


def _auc(scores: pl.Series, good: pl.Series) -> float:
    ranks = scores.rank().filter(good).to_numpy()
    return float((ranks.mean() - (len(ranks) + 1) / 2) / (len(scores) - len(ranks)))
