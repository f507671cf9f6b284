"""The `language` stage: name each document's language, and keep the wanted ones."""

from typing import Annotated

import polars as pl
from pydantic import AfterValidator, field_validator

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import Rule
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Settings, Share
from curation_assets.resources.catalog import literal
from curation_assets.resources.files import InputFile
from curation_assets.stages.filters.fineweb2 import FINEWEB2, LIMITS, LIMITS_SCHEMA, THRESHOLDS, language_limits
from curation_assets.stages.filters.identifiers import CONFIDENT, LANGUAGE_SIGNALS, identify, known_labels
from curation_assets.stages.filters.language_codes import Tag, by_language, resolve
from curation_assets.stages.filters.limits import Limit, Named, Several
from curation_assets.stages.filters.thresholds import for_languages, from_fineweb2, varying_rule

BUILTIN, ANY = "builtin", "any"


def _published(names: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := [name for name in names if name not in THRESHOLDS]:
        raise ValueError(f"write `{FINEWEB2}`, or some of {', '.join(THRESHOLDS)}; not {unknown[0]!r}")
    return names


class Language(Settings):
    """Name each document's language, and keep the wanted ones."""

    model: str = BUILTIN
    """`builtin` (CLD2, which needs no download), or a fastText model by path, hub name or URL with `#sha256=`."""
    keep: Several[str] = ("en",)
    """Codes such as `en`, `eng` or `eng_Latn`; `any`; or `fineweb2` for all of its languages. A code that the model
    does not know is refused."""
    min_score: Limit[Share] = 0.65
    """fastText's probability, or for `builtin` the share of the text in the language. 0.65 is FineWeb's."""
    min_score_by_language: Named[Limit[Share]] = {}
    """Replaces `min_score` for some languages, as in `{de: 0.8}`."""
    limits: Annotated[Several[str], AfterValidator(_published)] = ()
    """Thresholds, here or in `rules`, that take FineWeb-2's figure for each of its languages. `fineweb2` stands for all
    16, less those that your recipe writes."""
    sample: bool = True
    """Judge by eight short windows of the text, and read all of it only if they score under 0.8. With a fastText model
    and a `min_score` above that, every text is read whole."""
    normalise: bool = True
    """Leave out fenced code and formulas, and give fastText a text in capitals in lower case. Off in the presets whose
    publishers did not."""
    after_cleaning: bool = False
    """Judge the text that `rules.clean` leaves, as C4 does. The rules then take the text for English."""

    @field_validator("keep")
    @classmethod
    def _keeps_something(cls, keep: tuple[str, ...]) -> tuple[str, ...]:
        if not keep:
            raise ValueError(f"name at least one language, or write `{ANY}`")
        return keep

    @property
    def chooses(self) -> bool:
        """Whether it keeps only some languages."""
        return ANY not in self.keep


def language_scores(documents: pl.DataFrame, model: InputFile | None, sample: bool, normalise: bool) -> pl.DataFrame:
    """Each document's likeliest language, and how sure the model is of it."""
    return identify(documents["text"], model.path if model else None, sample, normalise)


@source_stage(Stage.LANGUAGE, "language", Language)
def keep_languages(flow: Flow, language: Language) -> None:
    if not (language.after_cleaning and getattr(flow.source, "rules", None)):
        declare_language(flow, language)


def declare_language(flow: Flow, language: Language) -> None:
    key = f"sources.{flow.name}.language"
    model = None if language.model == BUILTIN else flow.graph.model(language.model, key=f"{key}.model")
    floors = by_language(language.min_score_by_language, f"{key}.min_score_by_language")
    cases = for_languages(floors)
    published = "min_score" in language.limits  # Its floors reach 0.9.
    strict = published or any(floor and floor > CONFIDENT for floor in [language.min_score, *floors.values()])
    reading = {"sample": language.sample and not (model and strict), "normalise": language.normalise}
    flow.measure(
        language_scores,
        {"model": model, **reading},
        version=3,
        schema=LANGUAGE_SIGNALS,
        libraries=["fasttext-community" if model else "pycld2"],
        memory=model.path.stat().st_size if model else 0,
        shown={"model": model or BUILTIN, **reading},
    )
    if language.limits or FINEWEB2 in language.keep:
        flow.measure(language_limits, version=1, schema=LIMITS_SCHEMA, columns=["language", "language_script"])
    if language.chooses:
        labels = known_labels(model.path if model else None)
        wanted = " OR ".join(
            f"{LIMITS} IS NOT NULL" if code == FINEWEB2 else _is(resolve(code, labels, f"{key}.keep"))
            for code in language.keep
        )
        flow.drop(Rule(f"NOT ({wanted})", "language", "other_language", "language.keep", list(language.keep)))
    if published:
        cases.append(from_fineweb2("min_score"))
    flow.drop(
        varying_rule(
            "min_language_score",
            cases,
            language.min_score,
            stage="language",
            reason="low_score",
            setting="language.min_score",
        )
    )


def _is(tag: Tag) -> str:
    script = f" AND coalesce(language_script = {literal(tag.script)}, true)" if tag.script else ""
    return f"language = {literal(tag.language)}{script}"
