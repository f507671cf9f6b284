"""The `rules` block of a recipe."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from curation_assets.recipe.loading import preset
from curation_assets.recipe.settings import Name, Settings, Share, Switch
from curation_assets.stages.filters.cleaning import Clean
from curation_assets.stages.filters.gopher import Definitions
from curation_assets.stages.filters.language_codes import ANY_LANGUAGE
from curation_assets.stages.filters.limits import Limit, Named, Phrase, Several

Count = Limit[Annotated[int, Field(ge=0)]]
Number = Limit[Annotated[float, Field(ge=0)]]
Fraction = Limit[Share]


class Thresholds(Settings):
    """Each is `min_` or `max_` and the name of a signal, is off unless set, and is tested in this order."""

    max_duplicate_paragraphs: Fraction = None
    """Share of paragraphs that repeat an earlier one. Gopher has 0.3."""
    max_duplicate_paragraph_chars: Fraction = None
    """Share of characters in such paragraphs. Gopher has 0.2."""
    max_duplicate_lines: Fraction = None
    """Share of lines that repeat an earlier one, blank lines aside. Gopher has 0.3."""
    max_duplicate_line_chars: Fraction = None
    """Share of characters in such lines. Gopher has 0.2."""
    max_top_2gram: Fraction = None
    """Share of characters in the most frequent 2-gram. Gopher has 0.2."""
    max_top_3gram: Fraction = None
    """Share of characters in the most frequent 3-gram. Gopher has 0.18."""
    max_top_4gram: Fraction = None
    """Share of characters in the most frequent 4-gram. Gopher has 0.16."""
    max_duplicate_5grams: Fraction = None
    """Share of characters in repeated 5-grams. Gopher has 0.15."""
    max_duplicate_6grams: Fraction = None
    """Share of characters in repeated 6-grams. Gopher has 0.14."""
    max_duplicate_7grams: Fraction = None
    """Share of characters in repeated 7-grams. Gopher has 0.13."""
    max_duplicate_8grams: Fraction = None
    """Share of characters in repeated 8-grams. Gopher has 0.12."""
    max_duplicate_9grams: Fraction = None
    """Share of characters in repeated 9-grams. Gopher has 0.11."""
    max_duplicate_10grams: Fraction = None
    """Share of characters in repeated 10-grams. Gopher has 0.1."""
    min_words: Count = None
    """Words, punctuation aside; tested again whenever the text has been edited. Gopher has 50."""
    max_words: Count = None
    """Words, punctuation aside. Gopher has 100,000."""
    min_characters: Count = None
    """Characters of the extracted text. CCNet has 300."""
    max_characters: Count = None
    """Characters of the extracted text. C4 has 190,000."""
    min_mean_word_length: Number = None
    """In characters; not measured in syllabic scripts. Gopher has 3."""
    max_mean_word_length: Number = None
    """In characters; not measured in syllabic scripts. Gopher has 10."""
    max_hash_ratio: Number = None
    """`#` signs per word. Gopher has 0.1."""
    max_ellipsis_ratio: Number = None
    """Ellipses per word. Gopher has 0.1."""
    max_symbol_ratio: Number = None
    """`#` signs and ellipses together, per word. DCLM and Dolma read Gopher's 0.1 so."""
    max_bullet_lines: Fraction = None
    """Share of lines that start with a bullet; see `definitions`. Gopher has 0.9."""
    max_ellipsis_lines: Fraction = None
    """Share of lines that end in an ellipsis. Gopher has 0.3."""
    min_alphabetic_words: Fraction = None
    """Share of words that hold a letter; see `definitions`. Gopher has 0.8."""
    min_stop_words: Count = None
    """Stop words of the document's language, if it has a list; see `definitions`. Gopher has 2."""

    max_removed_words: Fraction = None
    """Share of the words that `clean` took away. RefinedWeb has 0.05."""
    max_lorem_ipsum: Count = None
    """Occurrences of "lorem ipsum" in the cleaned text. C4 has 0."""
    max_curly_brackets: Count = None
    """Occurrences of `{` in the cleaned text. C4 has 0, which rules out code and LaTeX."""
    min_sentences: Count = None
    """Sentences in the cleaned text, at least one a line; not measured in Thai or Lao. FineWeb has 5, C4 3."""
    min_punctuated_lines: Fraction = None
    """Share of cleaned lines that end in a sentence mark; not measured in Thai or Lao. FineWeb has 0.12."""
    max_short_lines: Fraction = None
    """Share of cleaned lines of at most 30 characters, or 10 in scripts without spaces. FineWeb has 0.67."""
    max_repeated_line_chars: Fraction = None
    """Share of the cleaned text in lines that repeat an earlier one. FineWeb has 0.01, FineWeb-2 0.1."""
    max_newline_ratio: Number = None
    """Line breaks per word or punctuation mark of the cleaned text. FineWeb has 0.3."""

    max_generated_notices: Count = None
    """Comments among the first 20 lines that say that a tool wrote the file. The Stack v2 drops such files."""
    max_line_length: Count = None
    """Characters in the longest line, which catches minified files; not in prose files. The Stack has 1000."""
    max_mean_line_length: Number = None
    """Characters in a line, blank lines aside; not in prose files, such as Markdown. The Stack has 100."""
    min_alphanumeric_chars: Fraction = None
    """Share of characters that are letters or digits. The Stack has 0.25."""
    max_encoded_chars: Fraction = None
    """Share of characters in long runs of base64, hex bytes or escapes. The Stack v2 has 0.5."""

    max_glued_chars: Fraction = None
    """Share of characters in runs of 25 or more small letters, which lost their spaces. `papers` has 0.1."""
    max_unmapped_chars: Fraction = None
    """Share of characters in `(cid:N)` and U+FFFD, glyphs that a converter did not know. `papers` has 0.01."""

    min_unique_words: Fraction = None
    """Different words per word. A RedPajama-V2 signal, with no published threshold."""
    min_unigram_entropy: Number = None
    """Entropy of the words in nats. A RedPajama-V2 signal, with no published threshold."""
    max_uppercase_words: Fraction = None
    """Share of words in capitals. A RedPajama-V2 signal, with no published threshold."""
    max_word_divergence: Number = None
    """Divergence in nats of the words from those of the whole snapshot, beyond chance. Llama 3 gives no figure."""

    min_usefulness: Fraction = None
    """The page model's score for whether an English text is worth training on. `web` has 0.5."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        for signal in ("words", "characters", "mean_word_length"):
            least, most = getattr(self, f"min_{signal}"), getattr(self, f"max_{signal}")
            if least is not None and most is not None and least > most:
                raise ValueError(f"min_{signal} is above max_{signal}, so no document could pass")
        return self


def _known_thresholds(values: dict[str, Any]) -> dict[str, Any]:
    return Thresholds.model_validate(values).model_dump(exclude_unset=True)


def _for_any_language(value: Any) -> Any:
    return value if isinstance(value, dict) else {ANY_LANGUAGE: value} if value else {}


class WordList(Settings):
    """Gives the signals `NAME_matches` and `NAME_share`, measured on the cleaned text."""

    path: str = Field(min_length=1)
    """A UTF-8 file with one word or phrase a line."""
    max_matches: Count = 0
    """Matches in a document. C4 allows 0."""
    max_share: Fraction = None
    """Matches per word. When this is set, `max_matches` is off unless it is set too."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        if isinstance(value, dict) and "max_share" in value:
            return {"max_matches": None, **value}
        return {"path": value} if isinstance(value, str) else value


class Rules(Thresholds):
    """Quality rules. Only those that the preset or recipe sets are tested; with none set, `true` gives `web`'s."""

    by_language: Named[Annotated[dict[str, Any], AfterValidator(_known_thresholds)]] = {}
    """Thresholds that replace the general ones for a language, as `{zh: {min_words: 30}}`. Needs `language`."""
    fallback: Annotated[Named[Any], AfterValidator(_known_thresholds)] = {}
    """More thresholds, for the documents that the page model does not judge: those not in English, or all of them
    if `min_usefulness` is off. A threshold that your recipe sets in `rules` replaces the preset's fallback for it."""
    stop_words: Annotated[
        dict[str, Annotated[Several[Phrase], Field(max_length=200)]], BeforeValidator(_for_any_language)
    ] = {}
    """One list for all documents, or lists by language. Built in are Gopher's for English, and FineWeb-2's."""
    definitions: Definitions = "datatrove"
    """Whose reading of Gopher's rules to measure. `datatrove` counts punctuation marks as words, each stop word once
    and only later copies as duplicates. `dclm` and `dolma` count runs between spaces, and every occurrence and copy."""
    prose_only: bool = False
    """Leave Markdown's fenced code, formulas and heading marks out of all that Gopher, C4 and FineWeb measure, except
    the length. The text keeps them."""
    clean: Switch[Clean] = None
    """Remove boilerplate lines. Changing this changes the text, so what follows is measured again."""
    word_lists: dict[Name, Switch[WordList]] = {}
    """Lists of unwanted words and phrases, by name. A path alone drops every document with a match."""
    attach: Several[
        Literal[
            "cleaned_signals", "code_signals", "conversion_signals", "text_statistics", "word_divergence", "page_model"
        ]
    ] = ()
    """Groups of signals to measure although no threshold needs them, for `drop_if` and `curate sql`."""

    @property
    def uses_page_model(self) -> bool:
        return self.min_usefulness is not None or any(
            own.get("min_usefulness") is not None for own in self.by_language.values()
        )

    @field_validator("fallback")
    @classmethod
    def _needs_no_model(cls, fallback: dict[str, Any]) -> dict[str, Any]:
        if "min_usefulness" in fallback:
            raise ValueError("these are for documents without a `usefulness`: set `rules.min_usefulness` instead")
        return fallback

    @model_validator(mode="before")
    @classmethod
    def _standard(cls, value: Any) -> Any:
        return preset("web")["rules"] if value == {} else value
