"""Line edits: the lines that C4, RefinedWeb and Llama 3 take out of a page, and the pieces they cut from lines."""

from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_validator

from curation_assets.recipe.loading import preset
from curation_assets.recipe.settings import Settings, Share
from curation_assets.stages.filters.counts import COUNTS, segment_counts
from curation_assets.stages.filters.gutenberg import gutenberg_lines
from curation_assets.stages.filters.limits import Limit, Phrase, Several
from curation_assets.stages.filters.repetition import NGRAM_SIGNALS, repeated_characters
from curation_assets.stages.filters.shares import ratio
from curation_assets.text.edits import edit_column
from curation_assets.text.lines import split_lines
from curation_assets.text.scripts import UNSPACED
from curation_assets.text.segments import TERMINAL_PUNCTUATION, WORD, split_segments
from curation_assets.text.unicode import count_characters

SHORT_LINE_WORDS = 10
NOTICE_CHARACTERS = 400
_TEXT = pl.col("text")


def _compiles(pattern: str) -> str:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{pattern!r} is not a regular expression in Rust's syntax: {error}") from None
    return pattern


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_compiles)]


class Clean(Settings):
    """Edits that give the `cleaned` text. Each is off unless set; with none set, `true` gives those of `web`."""

    min_words: Limit[Annotated[int, Field(ge=1, le=50)]] = None
    """Remove lines with fewer runs between spaces; without spaces two characters make a word. FineWeb has 3, C4 5."""
    max_word_length: Limit[Annotated[int, Field(ge=1, le=2000)]] = None
    """Remove lines with a longer run of ASCII characters without a space. C4 has 1000."""
    end_punctuation: bool = False
    """Remove lines that end in neither a sentence mark nor a quotation mark, or in `...`, as C4 does."""
    max_uppercase: Limit[Share] = None
    """Remove lines in which more of the characters are capitals. RefinedWeb has 0.5."""
    max_repetition: Limit[Share] = None
    """Remove lines in which repeated 5-grams cover more of the words, such as logs. Llama 3 gives no figure."""
    phrases: Several[Phrase] = ()
    """Remove lines that hold one of these, in any case."""
    patterns: Several[Pattern] = ()
    """Remove lines that match one of these regular expressions."""
    notices: Several[Pattern] = ()
    """The same for lines of up to 400 characters, which spares paragraphs that discuss such notices."""
    cut: Several[Pattern] = ()
    """Cut what these regular expressions match out of each line."""
    cut_from_short_lines: Several[Pattern] = ()
    """The same for lines of up to 10 words, as RefinedWeb does."""
    strip: bool = False
    """Cut whitespace from both ends of each line, as C4 does. This destroys indentation."""
    max_blank_lines: Limit[Annotated[int, Field(ge=0)]] = None
    """Shorten longer runs of blank lines. C4 leaves 0, DCLM 1."""
    start_after: Limit[Pattern] = None
    """If a line matches this regular expression, remove the first such line and all before it."""
    stop_at: Limit[Pattern] = None
    """If a line matches this regular expression, remove the first such line and all after it."""
    gutenberg: bool = False
    """Remove Project Gutenberg's header, credits and licence, in their old forms too."""

    @model_validator(mode="before")
    @classmethod
    def _standard(cls, value: Any) -> Any:
        return preset("web")["rules"]["clean"] if value == {} else value


def cleaned_lines(documents: pl.DataFrame, clean: Clean) -> pl.DataFrame:
    """Edits that remove boilerplate lines, and cut citations and the like from the others."""
    lines = split_lines(documents["text"]).cast({"start": pl.Int64, "end": pl.Int64}).with_row_index("line")
    lines = lines.with_columns(stripped=_TEXT.str.strip_chars())
    cuts, remains = _cuts(lines, clean)
    lines = lines.with_columns(remains=remains)
    lines = lines.with_columns(kept=~_unwanted(lines, clean))
    if clean.max_blank_lines is not None:
        blank = pl.col("remains") == ""
        runs = lines.filter("kept").select("line", blank=blank, run=pl.struct("row", blank).rle_id())
        place = pl.int_range(pl.len()) - pl.col("run").search_sorted(pl.col("run"), side="left")
        surplus = runs.filter(pl.col("blank") & (place >= clean.max_blank_lines))["line"]
        lines = lines.with_columns(lines["kept"].scatter(surplus, False))

    # A line goes with the line feed after it, or after the last kept line with the one before it.
    next_kept_row = pl.when("kept").then("row").backward_fill()
    inner = pl.col("row").eq_missing(next_kept_row).cast(pl.Int64)
    removals = lines.with_columns(start=(pl.col("start") + inner - 1).clip(0), end=pl.col("end") + inner)
    cuts = cuts.filter(lines["kept"].gather(cuts["line"]))
    spans = pl.concat([part.select("row", "start", "end") for part in (removals.filter(~pl.col("kept")), cuts)])
    spans = spans.filter(pl.col("end") > pl.col("start")).sort("row", "start")
    joined = (pl.col("row") == pl.col("row").shift()) & (pl.col("start") == pl.col("end").shift())
    begins = spans.select(~joined.fill_null(False)).to_series().to_numpy()
    rows, starts, ends = (column.to_numpy() for column in spans)
    edits = edit_column(len(documents), rows[begins], starts[begins], ends[np.roll(begins, -1)])
    return pl.DataFrame([edits, pl.Series("removed_counts", _removed_counts(lines, len(documents)), COUNTS)])


def _removed_counts(lines: pl.DataFrame, documents: int) -> NDArray[np.int32]:
    """Each document's segments that the edits take away, from the few lines that lose more than whitespace."""
    is_cut = pl.col("remains").str.len_bytes() < pl.col("stripped").str.len_bytes()
    changed = lines.filter(~pl.col("kept") | is_cut, pl.col("stripped") != "")
    before, after = changed["stripped"], changed["remains"].set(~changed["kept"], None)
    removed = np.zeros((documents, COUNTS.size), np.int32)
    lost = segment_counts(split_segments(before)) - segment_counts(split_segments(after))
    np.add.at(removed, changed["row"].to_numpy(), lost)
    return removed


def _matching(texts: pl.Series, pattern: str, among: pl.Series) -> pl.Series:
    """Whether each of some texts matches. The others are not searched, and give false."""
    return among.clone().scatter(among.arg_true(), texts.filter(among).str.contains(pattern))


def _has_words(texts: pl.Series, count: int) -> pl.Series:
    spaced = texts.str.contains(rf"^\s*(?:\S+\s+){{{count - 1}}}\S")
    return spaced | _matching(texts, rf"(?:{UNSPACED}.*){{{2 * count}}}", ~spaced)


def _cuts(lines: pl.DataFrame, clean: Clean) -> tuple[pl.DataFrame, pl.Series]:
    """The spans that are cut from within lines, and what remains of each line, stripped."""
    everywhere = [*clean.cut, *([r"^\s+", r"\s+$"] if clean.strip else [])]
    patterns = [*clean.cut, *clean.cut_from_short_lines]
    is_cut = lines["text"].str.contains(_either(patterns)) if patterns else pl.lit(False)
    edited, size = lines.filter(is_cut), _TEXT.str.len_bytes().cast(pl.Int64)

    def fenced(patterns: list[str]) -> pl.Expr:
        """A line holds no line feed, so two can fence each match, and every second piece is then a cut."""
        return _TEXT.str.replace_all(_either(patterns), "\n${0}\n") if patterns else _TEXT

    marked = fenced(everywhere)
    if clean.cut_from_short_lines:
        short = ~_has_words(edited["text"], SHORT_LINE_WORDS + 1)
        marked = pl.when(short).then(fenced([*clean.cut_from_short_lines, *everywhere])).otherwise(marked)
    edited = edited.with_columns(marked.str.split("\n").alias("text"))
    remains = lines["stripped"].clone()
    remains.scatter(edited["line"], edited["text"].list.gather_every(2).list.join("").str.strip_chars())
    place, end = pl.int_range(pl.len()), size.cum_sum()
    first = pl.col("line").search_sorted(pl.col("line"), side="left")
    pieces = edited.explode("text").with_columns(end=pl.col("start") + end - (end - size).gather(first))
    cuts = [pieces.filter((place - first) % 2 == 1).with_columns(start=pl.col("end") - size)]
    if clean.strip:  # Most lines lose nothing but whitespace, whose place follows from their lengths.
        padded = lines.filter(~is_cut, size > pl.col("stripped").str.len_bytes())
        padded = padded.with_columns(first=pl.col("end") - _TEXT.str.strip_chars_start().str.len_bytes())
        last = pl.col("first") + pl.col("stripped").str.len_bytes()
        cuts += [padded.with_columns(end="first"), padded.with_columns(start=last)]
    return pl.concat(each.select("line", "row", "start", "end") for each in cuts), remains


def _unwanted(lines: pl.DataFrame, clean: Clean) -> pl.Expr:
    """Whether a line is removed. Only `max_blank_lines` and the bounds of the body remove a blank one."""
    texts, remains = lines["text"], pl.col("remains")
    tests: list[pl.Expr | pl.Series] = [remains == ""]
    if clean.min_words:
        tests.append(~_has_words(texts, clean.min_words))
    if clean.max_word_length:
        long = texts.str.len_bytes() > clean.max_word_length
        tests.append(_matching(texts, f"[!-~]{{{clean.max_word_length + 1}}}", long))
    if clean.end_punctuation:
        tests.append(~remains.str.contains(f'[{TERMINAL_PUNCTUATION}"”」』]$') | remains.str.ends_with("..."))
    if clean.max_uppercase is not None:
        capitals = pl.lit(pl.Series(count_characters(lines["remains"], r"\p{Lu}")))
        tests.append(capitals > clean.max_uppercase * remains.str.len_chars())
    if clean.max_repetition is not None:
        words = split_segments(texts).only(WORD)
        covered = repeated_characters(words, every_copy=True)[NGRAM_SIGNALS.index("duplicate_5grams")]
        tests.append(pl.lit(pl.Series(ratio(covered, words.total(words.lengths)) > clean.max_repetition)))
    if clean.phrases:
        tests.append(remains.str.contains("(?i)" + _either([pl.escape_regex(phrase) for phrase in clean.phrases])))
    if clean.patterns:
        tests.append(remains.str.contains(_either(list(clean.patterns))))
    if clean.notices:
        short = lines["remains"].str.len_chars() <= NOTICE_CHARACTERS
        tests.append(_matching(lines["remains"], _either(list(clean.notices)), short))
    unwanted = pl.any_horizontal(tests) & (pl.col("stripped") != "")

    for pattern, outside in ((clean.start_after, pl.col("line").le), (clean.stop_at, pl.col("line").ge)):
        if pattern:
            first_match = pl.when(_TEXT.str.contains(pattern)).then("line").min().over("row")
            unwanted |= outside(first_match).fill_null(False)
    if clean.gutenberg:
        unwanted |= pl.lit(gutenberg_lines(lines))
    return unwanted


def _either(patterns: list[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns)
