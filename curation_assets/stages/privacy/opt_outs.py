"""The stage that honours publishers' opt-outs from training."""

import re
from collections.abc import Sequence
from typing import Literal, get_args

import polars as pl
from pydantic import Field

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Job
from curation_assets.engine.rules import Rule
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Settings
from curation_assets.stages.privacy.site_policies import CONTENT_SIGNAL, allows_training, refusals, write_policies

Means = Literal["noai", "tdm_reservation", "robots_txt", "content_signal", "ai_txt"]

# Directives that take a value, and so look like the name of a crawler.
_WITH_VALUE = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


class OptOut(Settings):
    """Drop pages whose publishers refuse their use for training, as far as the crawl recorded it."""

    honour: tuple[Means, ...] = Field(get_args(Means), min_length=1)
    """`noai` in a robots meta tag or X-Robots-Tag; a TDM reservation in a tag, a header or tdmrep.json;
    `Content-Signal: ai-train=no` in a header or a robots.txt; and the rules of robots.txt and ai.txt. A site's files
    count if they are records of the same snapshot."""

    agents: tuple[str, ...] = Field(
        ("CCBot", "GPTBot", "ClaudeBot", "anthropic-ai", "Google-Extended", "Applebot-Extended"), min_length=1
    )
    """A refusal counts if it is meant for everyone or for one of these. The default names the tokens by which
    sites refuse training; add your own crawler's."""


def site_policies(job: Job, documents: Artifact) -> Output:
    """The robots.txt, ai.txt and tdmrep.json records of a snapshot, by site."""
    stored = (part.tables.get("site_policies") for part in documents.parts.values())
    folder = job.scratch / "policies"
    folder.mkdir()
    count = write_policies((job.store.read(table) for table in stored if table and table.rows), folder)
    return Output(folder=job.store.publish(folder, "site_policies"), stats={"policies": count})


def says_noai(value: str, agents: Sequence[str]) -> bool:
    """Of a robots tag or header, in which `crawler:` addresses the directives after it."""
    addressed = True
    for word, colon in re.findall(r"([\w*-]+)\s*(:?)", value.lower()):
        if colon and word not in _WITH_VALUE and not word.isdigit():
            addressed = word in ("*", *map(str.lower, agents))
        elif word == "noai" and addressed:
            return True
    return False


def opt_outs(documents: pl.DataFrame, policies: Artifact, agents: Sequence[str]) -> pl.DataFrame:
    """By which means each page's publisher refuses its use for training."""
    values = documents["robots"].explode().drop_nulls().unique()
    refusing = [value for value in values if says_noai(value, agents)]
    signals = [value for value in values if value.startswith(CONTENT_SIGNAL) and allows_training(value) is False]

    def has_any(listed: list[str]) -> pl.Expr:
        return pl.col("robots").list.eval(pl.element().is_in(listed)).list.any().fill_null(False)

    return documents.hstack(refusals(documents["url"], policies.folder, agents)).select(
        noai=has_any(refusing),
        # The page's own word overrides the site's.
        tdm_reserved=pl.coalesce(pl.col("tdm_reservation") == "1", pl.col("tdmrep.json").is_not_null()),
        robots_txt_refuses=pl.col("robots.txt"),
        content_signal_refuses=has_any(signals) | pl.col(CONTENT_SIGNAL).is_not_null(),
        ai_txt_refuses=pl.col("ai.txt"),
    )


@source_stage(Stage.OPT_OUT, "opt_out", OptOut)
def honour_opt_outs(flow: Flow, opt_out: OptOut) -> None:
    policies = flow.gather(site_policies, {"documents": flow.graph.assets[flow.layout.documents]}, version=1)
    flow.measure(
        opt_outs,
        {"policies": policies, "agents": opt_out.agents},
        version=2,
        schema={
            "noai": pl.Boolean,
            "tdm_reserved": pl.Boolean,
            "robots_txt_refuses": pl.String,
            "content_signal_refuses": pl.Boolean,
            "ai_txt_refuses": pl.String,
        },
        columns=["url", "robots", "tdm_reservation"],
        libraries=["protego"],
    )
    conditions = {
        "noai": "noai",
        "tdm_reservation": "tdm_reserved",
        "robots_txt": "robots_txt_refuses IS NOT NULL",
        "content_signal": "content_signal_refuses",
        "ai_txt": "ai_txt_refuses IS NOT NULL",
    }
    flow.drop(*(Rule(conditions[means], "url", means, "opt_out.honour", opt_out.honour) for means in opt_out.honour))
