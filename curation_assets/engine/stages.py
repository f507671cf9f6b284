"""The order of a source's stages, and how a stage registers itself."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

from pydantic import Field, create_model

from curation_assets.engine.rules import StageName
from curation_assets.recipe.registry import is_plugin_loading, register_in
from curation_assets.recipe.settings import Settings, Switch, source_keys

Declare = TypeVar("Declare", bound=Callable[..., None])


class Stage(Enum):
    """A place in a source's flow, which holds one of our stages and then those of plug-ins, in the recipe's order.

    `order` puts the deciders between them.
    """

    READ = auto()
    REPAIR = auto()
    AFTER_EXTRACT = auto()
    LICENCES = auto()
    OPT_OUT = auto()
    URLS = auto()
    RAW_LINES = auto()
    LANGUAGE = auto()
    RULES = auto()
    PAGE_MODEL = auto()
    COMPRESSIBILITY = auto()
    SIGNALS = auto()
    AFTER_RULES = auto()
    DEDUP = auto()
    SEMANTIC_DEDUP = auto()
    REPEATS = auto()
    AFTER_DEDUP = auto()
    QUALITY = auto()
    TOXICITY = auto()
    AFTER_QUALITY = auto()
    PII = auto()
    DECONTAMINATE = auto()
    TAKEDOWN = auto()
    CAP = auto()
    TOKENIZER = auto()
    TOKENS = auto()
    REPOSITORIES = auto()
    VALIDATION = auto()


@dataclass(frozen=True)
class Decider:
    """A decider: it applies the rules declared since the one before, and later steps see only its survivors."""

    name: str
    description: str


IDENTIFIED = Decider("identified", "Verdicts by URL and language, which spare the costlier steps the rest.")
FILTERED = Decider("filtered", "Verdicts by rules and `drop_if`, and by URL and language if not given before.")
DEDUPLICATED = Decider("deduplicated", "Verdicts on duplicates: one document of each cluster survives.")
TRIMMED = Decider("trimmed", "Verdicts on documents left too short once repeated lines and passages are cut.")
SELECTED = Decider("selected", "Verdicts by the scores of quality and toxicity models.")
DECONTAMINATED = Decider("decontaminated", "Verdicts by personal data, benchmark overlap and takedowns.")
CAPPED = Decider("capped", "Verdicts on what exceeds the cap for its domain or other group.")

NAME_OF: dict[Stage, StageName] = {
    Stage.READ: "read",
    **dict.fromkeys([Stage.REPAIR, Stage.AFTER_EXTRACT], "extract"),
    **dict.fromkeys([Stage.LICENCES, Stage.OPT_OUT, Stage.URLS], "url"),
    Stage.LANGUAGE: "language",
    **dict.fromkeys([Stage.RULES, Stage.PAGE_MODEL, Stage.COMPRESSIBILITY, Stage.SIGNALS, Stage.AFTER_RULES], "rules"),
    **dict.fromkeys([Stage.RAW_LINES, Stage.DEDUP, Stage.SEMANTIC_DEDUP, Stage.REPEATS], "dedup"),
    **dict.fromkeys([Stage.AFTER_DEDUP, Stage.QUALITY, Stage.AFTER_QUALITY], "quality"),
    Stage.TOXICITY: "toxicity",
    Stage.PII: "pii",
    Stage.DECONTAMINATE: "decontaminate",
    Stage.TAKEDOWN: "takedown",
    Stage.CAP: "cap",
}
"""The name under which each stage's verdicts appear in the column `stage`."""


def order(source: Settings) -> list[Stage | Decider]:
    rules: list[Stage | Decider] = [
        Stage.RULES,
        Stage.PAGE_MODEL,
        Stage.COMPRESSIBILITY,
        Stage.SIGNALS,
        FILTERED,
        Stage.AFTER_RULES,
    ]
    dedup: list[Stage | Decider] = [Stage.DEDUP, DEDUPLICATED]
    before_rules = getattr(getattr(source, "dedup", None), "before_rules", False)
    identified = [IDENTIFIED] if before_rules or _chooses_languages_before_rules(source) else []
    return [
        *(Stage.READ, Stage.REPAIR, Stage.AFTER_EXTRACT),
        *(Stage.LICENCES, Stage.OPT_OUT, Stage.URLS, Stage.RAW_LINES, Stage.LANGUAGE),
        *identified,
        *([*dedup, *rules] if before_rules else [*rules, *dedup]),
        *(Stage.SEMANTIC_DEDUP, Stage.REPEATS, TRIMMED, Stage.AFTER_DEDUP, Stage.QUALITY, Stage.TOXICITY, SELECTED),
        *(Stage.AFTER_QUALITY, Stage.PII, Stage.DECONTAMINATE, Stage.TAKEDOWN, DECONTAMINATED, Stage.CAP, CAPPED),
        *(Stage.TOKENIZER, Stage.TOKENS, Stage.REPOSITORIES, Stage.VALIDATION),
    ]


def _chooses_languages_before_rules(source: Settings) -> bool:
    """Most of a crawl is in other languages, and a decider costs far less than measuring it for the rules."""
    language = getattr(source, "language", None)
    return bool(language and getattr(source, "rules", None) and language.chooses and not language.after_cleaning)


@dataclass(frozen=True)
class SourceStage:
    place: Stage
    key: str | None
    declare: Callable[..., None]


SOURCE_STAGES: list[SourceStage] = []
CORPUS_STAGES: list[Callable[..., None]] = []
CORPUS_ORDER = ("decontaminate", "quality", "tokens", "mixture", "shards")
"""The order in which our stages, by their folders, declare the assets of the whole corpus. Any others follow."""


def source_stage(
    place: Stage, key: str | None = None, settings: type[Settings] | None = None
) -> Callable[[Declare], Declare]:
    """Register `declare(flow)`; or, for sources that switch a key on, `declare(flow, settings)`."""

    def register(declare: Declare) -> Declare:
        if not is_plugin_loading() and any(stage.place is place for stage in SOURCE_STAGES):
            raise ValueError(f"{place} is taken: give the stage a place of its own, so that its order is explicit")
        if key and settings and not any(stage.key == key for stage in SOURCE_STAGES):
            switch: Any = Switch
            fields: Any = {key: (switch[settings], Field(None, description=inspect.getdoc(settings)))}
            source_keys(
                create_model(f"{settings.__name__}Key", __base__=Settings, __module__=settings.__module__, **fields)
            )
        register_in(SOURCE_STAGES, SourceStage(place, key, declare))
        return declare

    return register


def corpus_stage(declare: Declare) -> Declare:
    """Register `declare(graph)`, which runs once every source's flow is complete."""
    register_in(CORPUS_STAGES, declare)
    return declare


def corpus_stages() -> list[Callable[..., None]]:
    return sorted(CORPUS_STAGES, key=_corpus_place)


def _corpus_place(declare: Callable[..., None]) -> int:
    folder = declare.__module__.removeprefix("curation_assets.stages.").partition(".")[0]
    return CORPUS_ORDER.index(folder) if folder in CORPUS_ORDER else len(CORPUS_ORDER)
