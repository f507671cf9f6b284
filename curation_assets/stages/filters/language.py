"""The `language` stage: name each document's language, and keep the wanted ones."""

import polars as pl
from pydantic import field_validator

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import Rule, below
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Settings, Share
from curation_assets.resources.catalog import literal
from curation_assets.resources.files import InputFile
from curation_assets.stages.filters.identifiers import LANGUAGE_SIGNALS, identify, known_labels
from curation_assets.stages.filters.language_codes import Tag, by_language, resolve
from curation_assets.stages.filters.limits import Limit, Named, Several

BUILTIN, ANY = "builtin", "any"


class Language(Settings):
    """Name each document's language, and keep the wanted ones."""

    model: str = BUILTIN
    """`builtin` (CLD2, which needs no download), or a fastText model by path, hub name or URL with `#sha256=`."""
    keep: Several[str] = ("en",)
    """Codes such as `en`, `eng` or `eng_Latn`, or `any`. One that the model does not know is refused."""
    min_score: Limit[Share] = 0.65
    """fastText's probability, or for `builtin` the share of the text in the language. 0.65 is FineWeb's."""
    min_score_by_language: Named[Limit[Share]] = {}
    """Replaces `min_score` for some languages, as FineWeb-2 does."""
    sample: bool = True
    """Judge by eight short windows of the text, and read all of it only if they score under 0.8."""

    @field_validator("keep")
    @classmethod
    def _keeps_something(cls, keep: tuple[str, ...]) -> tuple[str, ...]:
        if not keep:
            raise ValueError(f"name at least one language, or write `{ANY}`")
        return keep


def language_scores(documents: pl.DataFrame, model: InputFile | None, sample: bool) -> pl.DataFrame:
    """Each document's likeliest language, and how sure the model is of it."""
    return identify(documents["text"], model.path if model else None, sample)


@source_stage(Stage.LANGUAGE, "language", Language)
def keep_languages(flow: Flow, language: Language) -> None:
    key = f"sources.{flow.name}.language"
    model = None if language.model == BUILTIN else flow.graph.model(language.model, key=f"{key}.model")
    flow.measure(
        language_scores,
        {"model": model, "sample": language.sample},
        version=1,
        schema=LANGUAGE_SIGNALS,
        libraries=["fasttext-community" if model else "pycld2"],
        memory=model.path.stat().st_size if model else 0,
        shown={"model": model or BUILTIN, "sample": language.sample},
    )
    if ANY not in language.keep:
        labels = known_labels(model.path if model else None)
        wanted = " OR ".join(_is(resolve(code, labels, f"{key}.keep")) for code in language.keep)
        flow.drop(Rule(f"NOT ({wanted})", "language", "other_language", "language.keep", list(language.keep)))
    floors = by_language(language.min_score_by_language, f"{key}.min_score_by_language")
    floor = dict([*floors.items(), (None, language.min_score)]) if floors else language.min_score
    flow.drop(below("language_score", floor, stage="language", reason="low_score", setting="language.min_score"))


def _is(tag: Tag) -> str:
    script = f" AND coalesce(language_script = {literal(tag.script)}, true)" if tag.script else ""
    return f"language = {literal(tag.language)}{script}"
