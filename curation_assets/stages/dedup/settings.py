"""The `dedup` block of a recipe."""

import re
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from curation_assets.engine.lsh import Lsh
from curation_assets.io.side_files import SidePath
from curation_assets.recipe.settings import Name, Settings, Share, Switch
from curation_assets.text.bands import choose_bands
from curation_assets.text.minhash import Shingling

MAX_HASHES = 10_000


def _field_name(name: str) -> str:
    if not re.fullmatch(r"[\w @$:/-]+(\.[\w @$:/-]+)*", name):
        raise ValueError("a field's name may hold letters, digits, spaces and any of _-@$:/, with dots between levels")
    return name


FieldName = Annotated[str, AfterValidator(_field_name)]
"""A user's field. A dot reaches into an object: `metadata.doi`."""


class Similarity(Settings):
    """When two sets count as the same, and how such pairs are found."""

    threshold: float = Field(0.8, gt=0, le=1)
    """The Jaccard similarity with a surviving document at which a document is dropped. 0.8 is Gopher's."""
    hashes: int = Field(112, ge=2, le=MAX_HASHES)
    """MinHash values stored for each document, a byte each; raised to `bands` x `rows` if that is more. As FineWeb."""
    bands: int | None = Field(None, ge=1)
    """LSH bands, given with `rows`. By default both are chosen to find at least 99% of pairs at the threshold."""
    rows: int | None = Field(None, ge=2)
    """MinHash values in a band. FineWeb has 14 bands of 8."""
    max_comparisons: int = Field(100, ge=1, le=10_000)
    """Survivors that an LSH bucket holds, and that one document is verified against. Overflows are reported."""

    @property
    def banding(self) -> tuple[int, int]:
        """(bands, rows) in use."""
        return (self.bands, self.rows) if self.bands and self.rows else choose_bands(self.threshold, self.hashes)

    @property
    def signature_length(self) -> int:
        bands, rows = self.banding
        return max(self.hashes, bands * rows)

    @property
    def value_bytes(self) -> int:
        """The bytes kept of each MinHash value. One is enough, since bands that agree by chance are verified."""
        return 1

    @property
    def lsh(self) -> Lsh:
        return Lsh(self.threshold, self.signature_length, self.value_bytes, *self.banding, self.max_comparisons)

    @model_validator(mode="after")
    def _bands_fit(self) -> Self:
        if (self.bands is None) != (self.rows is None):
            raise ValueError("give both bands and rows, or neither")
        if self.signature_length > MAX_HASHES:
            raise ValueError(f"bands x rows may be at most {MAX_HASHES:,}")
        return self


class Near(Similarity):
    """Documents that share most of their shingles."""

    shingle: int = Field(5, ge=1, le=100)
    """Words or characters in a shingle. FineWeb has 5 words, Gopher 13."""
    unit: Literal["words", "characters"] = "words"
    """What shingles are made of. Words ignore case and punctuation; characters ignore case and runs of whitespace."""
    fold_numbers: bool = False
    """Treat all numbers as equal, as FineWeb does. Off, so that tables and exercises with other figures are kept."""
    symbols: bool = False
    """Count operators, brackets and other signs as part of the next word, and ignore a leading comment with a licence.
    The presets `math` and `code` set this."""
    verify: bool = True
    """False gives the classic union-find of published corpora: one shared band links two documents, and links chain."""
    max_cluster: int = Field(10_000, ge=2)
    """With `verify: false`, a chain of more distinct texts than this is verified after all."""

    @property
    def shingling(self) -> Shingling:
        return Shingling(self.shingle, self.unit, self.fold_numbers, self.symbols)

    @property
    def value_bytes(self) -> int:
        """Where a shared band is all the proof there is, it has 64 bits, so that none is shared by chance."""
        return 1 if self.verify else -(-8 // self.banding[1])

    @property
    def lsh(self) -> Lsh:
        return replace(super().lsh, unverified=0 if self.verify else self.max_cluster)


class Repositories(Similarity):
    """Groups of documents, such as forks of a repository, that share most of their files."""

    field: FieldName | None = None
    """The field that names a document's repository. By default `repo`, `repo_name` or another usual one, if any."""
    keep_changes: bool = True
    """Keep the files that a fork changed or added. False drops the whole fork, as DeepSeek-Coder does."""


class Semantic(Settings):
    """Documents that mean the same, by the cosine of their embeddings. It needs the extra `embeddings`."""

    threshold: float = Field(0.95, ge=0.85, le=1)
    """The cosine with a surviving document at which a document is dropped. NeMo Curator's 0.99 finds no rewordings."""
    max_comparisons: int = Field(100, ge=1, le=10_000)
    """As for `near`."""


class EarlierCorpus(Settings):
    """Documents from outside the recipe to deduplicate against. They are neither tokenised nor part of the corpus."""

    version: str | None = None
    """The tag or id of a version in this store. Its corpus counts, of all its sources."""
    path: SidePath | None = None
    """The folder or URL of an export, or any other files of documents."""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.version is None) == (self.path is None):
            raise ValueError("give either `version` or `path`")
        return self


def _source_or_corpus(value: object) -> object:
    """Left to the union, a mistake in a mapping would be reported as that of a source's name."""
    return EarlierCorpus.model_validate(value) if isinstance(value, dict) else value


class Lines(Settings):
    """Lines or paragraphs that many documents hold."""

    max_count: int = Field(6, ge=1)
    """A line is cut when more documents than this hold it. 6 is Llama 3's; CCNet, C4 and Dolma have 1."""
    keep_first: bool = False
    """Leave the line in the first document that holds it, as C4 and Dolma do."""
    unit: Literal["line", "paragraph"] = "line"
    """Paragraphs end at a blank line. What CCNet and Dolma call a paragraph is a line."""
    normalise: bool = False
    """Ignore case, punctuation and the values of numbers, as CCNet does. Otherwise only outer whitespace is ignored."""
    ignore_case: bool = False
    """Compare lines in lower case, as C4 does."""
    within_documents: bool = False
    """Also cut a line that the same document has already had, as C4, CCNet and Dolma do."""
    before_language: bool = False
    """Cut lines from the extracted text, before language ID, as CCNet does. Otherwise from the survivors of dedup."""


class Passages(Settings):
    """Long runs of text that an earlier document holds too."""

    min_tokens: int = Field(50, ge=5, le=1000)
    """The shortest passage that is cut, in words, ignoring case and punctuation. Lee et al. have 50 BPE tokens."""
    scope: Literal["snapshot", "source"] | None = None
    """By default `dedup.scope`. Nemotron-CC cuts passages within a snapshot, and drops near-duplicates across all."""


class Dedup(Settings):
    """Layers run in the order: url, field, repositories, exact, near, semantic, lines, passages."""

    exact: bool = True
    """Drop copies of a text, byte for byte."""
    near: Switch[Near] = Field(default_factory=Near)
    """Drop texts that are similar to a surviving one. Copies go too, whatever `exact` says."""
    url: bool = False
    """Keep only the newest capture of each normalised URL, as Llama 3 does."""
    field: FieldName | None = None
    """Keep only one document for each value of this field, such as a DOI."""
    repositories: Switch[Repositories] = None
    """Where a repository shares most of its files with an earlier one, drop those files from it."""
    semantic: Switch[Semantic] = None
    """Drop texts that mean the same as a surviving one. Off, since it is costly and the published gains are mixed."""
    lines: Switch[Lines] = None
    """Cut frequent lines or paragraphs out of the text."""
    passages: Switch[Passages] = None
    """Cut repeated passages out of the text, and keep the first occurrence (Lee et al., 2022)."""
    scope: Literal["snapshot", "source"] = "snapshot"
    """Compare within each snapshot, which FineWeb found best, or across all snapshots of the source."""
    against: tuple[Annotated[Name | EarlierCorpus, BeforeValidator(_source_or_corpus)], ...] = ()
    """Other sources, `{version: TAG}` or `{path: EXPORT}`, highest priority first. Their duplicates go from here."""
    before_rules: bool = False
    """Drop duplicate documents before the rules run, as FineWeb-2 does."""
    max_cluster_share: Share = 0.2
    """The check `no_giant_cluster` warns when a cluster of over 100 documents holds more than this share of all."""
