"""What a page's address says of it. Only its form counts, and never which site it names."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_PATHS = {
    "the address of a home page": r"^(index\.\w+|default\.\w+|home|[a-z]{2}[-_][a-z]{2}|en)?$",
    "a long number in the address": r"\d{4}",
    "a date in the address": r"20\d\d/\d\d?/.*[a-z]",
    "the address of a category": r"(^|/)(cat|c|categor(y|ies)|tags?|collections?|sections?|hub|author|archives?|search"
    r"|browse)(/|$)",
    "the address of an index": r"(^|/)(blog|news|articles|posts|events|recipes|latest|resources|stories|insights"
    r"|reviews|forums?)$|(^|/)topics?/[a-z-]{1,20}$",
    "the address of an article": r"(^|/)(blogs?|news|articles?|posts?|story|stories|wiki|guides?|learn|recipes?)/.",
    "the address of a shop": r"\b(products?|shop|store|services?|solutions|pricing|buy|item|dp|jobs?)\b",
    "the address of a form": r"log-?in|sign-?(in|up)|regist(er|ration)|contact|password|account\b|\bcart\b|subscribe",
    "the address of a profile or policy": r"\b(about|privacy|terms|team|profile|users?|members?)\b",
}
_URLS = {
    "the address of a thread": r"forum|thread|viewtopic|/topic/\d|/t/|/questions?/|discuss|community|comments",
    "the address of a manual": r"\b(docs?|documentation|manual|tutorials?|reference|api)\b",
}
ADDRESS = ["having an address", "the depth of the address", "words in the address", *_PATHS, *_URLS]
"""The names of the features."""


def address_features(urls: pl.Series) -> NDArray[np.float64]:
    """A row of ADDRESS for each URL, which is all zeros for a text that has no web address."""
    url, path = pl.col("url"), pl.col("path")
    web = pl.DataFrame({"url": urls.cast(pl.String).str.to_lowercase()})
    web = web.with_columns(path=url.str.extract(r"^https?://[^/?#]+([^?#]*)").str.strip_chars("/"))
    # A script that takes the page as its query, as in `/?p=12` or `index.php?topic=3`, is no home page.
    queried = url.str.contains(r"(?-u)[?&](p|t|id|page_id|topic|title|option|route|showtopic)=")
    web = web.with_columns(pl.when(queried).then(path + "/_").otherwise(path))
    title = path.str.extract(r"([^/]*[a-z][^/]*)[/0-9]*$")
    features = [
        path.is_not_null(),
        path.str.count_matches("[^/]+").log1p(),
        title.str.count_matches("[a-z]+").clip(0, 8),
        *(path.str.contains(pattern.replace(r"\b", r"(?-u:\b)")) for pattern in _PATHS.values()),
        *(path.is_not_null() & url.str.contains(pattern.replace(r"\b", r"(?-u:\b)")) for pattern in _URLS.values()),
    ]
    return web.select(**dict(zip(ADDRESS, features, strict=True))).cast(pl.Float64).fill_null(0).to_numpy()
