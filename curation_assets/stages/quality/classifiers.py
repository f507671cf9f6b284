"""The recipe's `classifiers`: each kind's settings, and the published models that need no declaration."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, TypeAdapter, model_validator

from curation_assets.io.credentials import holds_secret
from curation_assets.models.language_model import LanguageModel, Prompt
from curation_assets.recipe.settings import Name, Settings, recipe_keys
from curation_assets.stages.quality.labels import Label
from curation_assets.stages.quality.rubric import EDUCATIONAL_VALUE

FEWEST_EXAMPLES = 20


def _without_secrets(examples: str | list[str]) -> str | list[str]:
    if any(map(holds_secret, [examples] if isinstance(examples, str) else examples)):
        raise ValueError("a recipe is stored and shared, and must hold no credential")
    return examples


Examples = Annotated[str | Annotated[list[str], Field(min_length=1)], AfterValidator(_without_secrets)]
"""A source's name or a path (file, folder, glob or URL), or a list of these."""


class Sampling(Settings):
    """The keys of every classifier that learns from a sample."""

    text_field: str = "text"
    """The field that holds the text, in example files."""
    sample_after: Literal["extract", "rules", "dedup"] = "extract"
    """The stage after which a source is sampled. After a later one, editing an earlier stage retrains the model."""
    snapshot: str | None = None
    """The snapshot to sample, in a source that has several. By default the first, so a later one retrains nothing."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Decides the sample and the order of training."""


class FastTextTraining(Sampling):
    """The keys of every classifier that trains a fastText model."""

    word_ngrams: int = Field(2, ge=1, le=5)
    """The longest run of words that is a feature. DCLM's value."""
    learning_rate: PositiveFloat = 0.2
    """Our value, which works from dozens of examples upward."""


class FastText(FastTextTraining):
    """A fastText classifier, as in DCLM: trained on `positives` against `negatives`, or a pretrained `model`."""

    kind: Literal["fasttext"]
    positives: Examples | None = None
    """Texts that should score high: a source, a path, or a list of these."""
    negatives: Examples | None = None
    """Texts that should score low; usually the crawl's own source."""
    examples: int = Field(100_000, ge=FEWEST_EXAMPLES)
    """The most documents sampled for each of the two classes. DCLM used 200,000."""
    model: str | None = None
    """A .bin or .ftz file: a path, `owner/repository/file` on the hub, or a URL that ends in `#sha256=...`."""
    label: Label = None
    """The class of a pretrained model whose probability is the score, or a weight for each of several."""

    @model_validator(mode="after")
    def _trained_or_pretrained(self) -> Self:
        if self.model and (training := sorted(self.model_fields_set - {"kind", "model", "label"})):
            raise ValueError(f"a pretrained `model` is not trained: remove `{training[0]}`")
        if not self.model and (self.label or not (self.positives and self.negatives)):
            raise ValueError("give either `positives` and `negatives`, or `model` and `label`")
        return self


class Transformer(Settings):
    """A Hugging Face sequence classifier with safetensors weights. Needs the extra `transformers`."""

    kind: Literal["transformer"]
    model: str
    """A folder, or `owner/repository[@revision]` on the hub."""
    label: Label = None
    """The class whose probability is the score, or a weight for each of several. A regression head needs none."""
    max_tokens: int = Field(512, ge=16)
    """The tokens read at once, if the model takes so many. FineWeb-Edu's value."""
    windows: PositiveInt = 1
    """How many runs of `max_tokens` are read from the start of a document."""
    pool: Literal["mean", "max"] = "mean"
    """How the scores of a document's windows become one."""


class Distilled(LanguageModel, FastTextTraining):
    """A language model grades a sample, and a fastText model learns from it, after FineWeb-Edu and Llama 3."""

    kind: Literal["llm"]
    sample: Examples
    """The texts to grade: a source, a path, or a list of these."""
    examples: int = Field(2_000, ge=2 * FEWEST_EXAMPLES)
    """How many documents are graded. Raising it asks about the added ones only."""
    prompt: Prompt = EDUCATIONAL_VALUE
    """The rubric, with `{text}` where the document goes. It must ask for a line `Score: N`, or for a bare number."""
    scale: tuple[int, int] = (0, 5)
    """The lowest and the highest grade."""
    max_characters: PositiveInt = 4_000
    """How much of each document is shown."""

    @model_validator(mode="after")
    def _rising_scale(self) -> Self:
        if not 0 <= self.scale[0] < self.scale[1] <= 100:
            raise ValueError("`scale` must be the lowest grade and then the highest, within 0 to 100")
        return self


class Perplexity(Sampling):
    """An n-gram language model of reference text, as in CCNet. Lower is better."""

    kind: Literal["perplexity"]
    reference: Examples | Annotated[dict[Name, Examples], Field(min_length=1)]
    """A source, a path or a list of these; or one such for each language, with `other` for all that are not named."""
    examples: int = Field(100_000, ge=FEWEST_EXAMPLES)
    """The most documents sampled for each language."""
    max_words: int = Field(10_000_000, ge=1_000, le=500_000_000)
    """The most words that each model learns from. Training takes about 250 bytes of memory a word."""
    order: int = Field(5, ge=2, le=8)
    """The longest n-gram. CCNet's value."""


Classifier = Annotated[FastText | Transformer | Distilled | Perplexity, Field(discriminator="kind")]


@recipe_keys
class Classifiers(Settings):
    classifiers: dict[Name, Classifier] = {}
    """Models that `quality` and `toxicity` can name. Each is an asset of its own."""


PUBLISHED = {
    "dclm": {
        "kind": "fasttext",
        "model": "mlfoundations/fasttext-oh-eli5/openhermes_reddit_eli5_vs_rw_v2_bigram_200k_train.bin",
        "label": "hq",
    },
    "fineweb_edu": {"kind": "transformer", "model": "HuggingFaceFW/fineweb-edu-classifier"},
    "nemotron_edu": {"kind": "transformer", "model": "nvidia/nemocurator-fineweb-nemotron-4-edu-classifier"},
    "mixtral_edu": {"kind": "transformer", "model": "nvidia/nemocurator-fineweb-mixtral-edu-classifier"},
    "toxic_bert": {"kind": "transformer", "model": "unitary/toxic-bert", "label": "toxic", "windows": 8, "pool": "max"},
    "wikipedia": {
        "kind": "perplexity",
        "reference": "hf://datasets/wikimedia/wikipedia/20231101.en/train-00000-of-00041.parquet",
    },
}


def published(name: str) -> Classifier:
    return TypeAdapter(Classifier).validate_python(PUBLISHED[name])
