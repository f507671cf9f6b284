"""Where personal data stands in a column of texts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import get_args

import polars as pl

from curation_assets.text.edits import apply_edits, edit_column
from curation_assets.text.pii import accounts, assignments, credentials, emails, ips
from curation_assets.text.pii.detector import Detector, Kind
from curation_assets.text.pii.forms import in_ascii_forms
from curation_assets.text.pii.phones import phone_detector

KINDS: tuple[Kind, ...] = get_args(Kind)
PHONE_REGIONS = ("GB", "DE", "FR", "AU", "IN", "JP")
SPANS = pl.Schema({"row": pl.Int64, "start": pl.Int64, "end": pl.Int64, "kind": pl.String})

LIBRARIES = ("phonenumbers", "python-stdnum", "tldextract")
"""These decide what is found, so an asset that masks names them in its address."""

_Found = tuple[int, int, Kind]


@dataclass(frozen=True)
class Masking:
    """What to find and what to put in its place. `recipe.pii.Pii` describes the settings."""

    kinds: tuple[Kind, ...] = KINDS
    phone_regions: tuple[str, ...] = PHONE_REGIONS
    examples: bool = True
    replacements: Mapping[Kind, str] = field(default_factory=dict)
    version: int = 5
    """Raise it when a pattern changes. It moves the address of every asset that has a `Masking` as an argument."""


EVERYTHING = Masking()


def _detectors(masking: Masking) -> tuple[Detector, ...]:
    """Of two that find the same span, the earlier names it."""
    return (
        credentials.PRIVATE_KEY,
        *credentials.TOKENS,
        credentials.TELEGRAM_TOKEN,
        credentials.AUTHORIZATION,
        assignments.ASSIGNED,
        assignments.URL_PASSWORD,
        assignments.COMMAND_PASSWORD,
        *emails.email_detectors(masking.examples),
        accounts.IBAN,
        accounts.CARD,
        accounts.SSN,
        *ips.ip_detectors(masking.examples),
        phone_detector(masking.phone_regions),
    )


def _merged(found: list[_Found]) -> list[_Found]:
    """Overlapping spans become one, of the first one's kind, so that no piece of either is left."""
    merged: list[_Found] = []
    for start, end, kind in sorted(found, key=lambda span: (span[0], -span[1])):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, kind))
    return merged


def _in_bytes(text: str, found: list[_Found]) -> Iterator[_Found]:
    character = byte = 0
    for start, end, kind in found:
        first = byte + len(text[character:start].encode())
        character, byte = end, first + len(text[start:end].encode())
        yield first, byte, kind


def find_spans(texts: pl.Series, masking: Masking = EVERYTHING) -> pl.DataFrame:
    """One row for each find, in order and disjoint, with `start` and `end` in UTF-8 bytes."""
    original, texts = texts, in_ascii_forms(texts)
    strings: dict[int, str] = {}
    found: defaultdict[int, list[_Found]] = defaultdict(list)
    for kind, hint, find in _detectors(masking):
        if kind not in masking.kinds:
            continue
        hinted = texts.str.extract_all(hint)
        rows = (hinted.list.len() > 0).arg_true()
        for row, stretches in zip(rows.to_list(), hinted.gather(rows).to_list(), strict=True):
            if row not in strings:
                strings[row] = texts[row]
            text, end = strings[row], 0
            for stretch in stretches:
                start = text.index(stretch, end)
                end = start + len(stretch)
                found[row].extend((first, last, kind) for first, last in find(text, start, end))
    spans = [
        (row, *span) for row in sorted(found) if found[row] for span in _in_bytes(original[row], _merged(found[row]))
    ]
    return pl.DataFrame(spans, SPANS, orient="row")


def masking_edits(spans: pl.DataFrame, documents: int, replacements: Mapping[Kind, str]) -> pl.Series:
    """Edits that put each kind's replacement, or else its tag, in place of the spans."""
    wording = {kind: replacements.get(kind, f"<{kind.upper()}>") for kind in KINDS}
    rows, starts, ends = (spans[column].to_numpy() for column in ("row", "start", "end"))
    return edit_column(documents, rows, starts, ends, spans["kind"].replace_strict(wording, return_dtype=pl.String))


def mask(texts: pl.Series, masking: Masking = EVERYTHING) -> pl.Series:
    """The texts, ids or URLs with their personal data replaced. Nulls stay null."""
    texts = texts.cast(pl.String)
    return apply_edits(texts, masking_edits(find_spans(texts, masking), len(texts), masking.replacements))
