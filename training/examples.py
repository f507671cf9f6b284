"""The labelled pages, cut into blocks."""

import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
import polars as pl
from ftfy import fix_encoding

from curation_assets.io.extractors import Page, extract_pages
from curation_assets.recipe.extract import Extract
from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks.features import Measures, measure
from curation_assets.stages.extract.blocks.outline import outline
from curation_assets.stages.extract.blocks.scales import Values
from curation_assets.stages.extract.page_types import page_types
from curation_assets.stages.extract.pages import parse
from training.labels import from_snippets, from_text


class Example(NamedTuple):
    table: str
    url: str
    site: int
    measures: Measures
    labels: Values
    weights: Values

    def inside(self, values: Values) -> Values:
        """The sum of the blocks' values in each element."""
        sums, tree = np.append(0, values.cumsum()), self.measures.page.tree
        return np.asarray(sums[tree[s.LAST]] - sums[tree[s.FIRST]])


def site_of(url: str) -> int:
    """A hash of the name that a site registered, so that `bbc.com` and `news.bbc.co.uk` are one site."""
    names = (urlsplit(url).hostname or url).split(".")[:-1] or [url]
    if len(names) > 1 and names[-1] in {"co", "com", "org", "net", "gov", "edu", "ac", "or", "ne"}:
        names.pop()
    return zlib.crc32(names[-1].encode())


def read_examples(table: Path) -> list[Example]:
    pages = pl.read_parquet(table)
    pages_of_site = Counter(map(site_of, pages["url"]))
    examples = []
    for row in pages.iter_rows(named=True):
        page = Page(row["html"], url=row["url"])
        document = parse(page)
        cut = outline(document, page.url, page_types(document))
        # Those who marked the pages mostly read them without their mojibake.
        blocks = list(map(fix_encoding, cut.texts())) if row["gold_text"] else cut.texts()
        if not blocks or row["gold_text"] == "":
            continue
        if row["gold_text"]:
            labels, weights = from_text(blocks, "\n".join(map(fix_encoding, row["gold_text"].split("\n"))))
        else:
            teacher = extract_pages([page], Extract(engine="trafilatura"))[0].text or ""
            labels, weights = from_snippets(blocks, teacher, row["gold_with"], row["gold_without"])
        # A page of a small table, or of a site with few pages, counts for more.
        site = site_of(row["url"])
        weights *= (1000 / len(pages)) ** 0.6 / pages_of_site[site] ** 0.5
        examples.append(Example(table.stem, row["url"], site, measure(cut), labels, weights))
    return examples
