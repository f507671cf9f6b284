"""What a page's markup says of its kind, from the column `page_types`."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MARKS = {
    "markup of an article": "Article NewsArticle BlogPosting TechArticle ReportageNewsArticle ScholarlyArticle",
    "markup of a thread": "DiscussionForumPosting QAPage Question Comment body:topic body:thread",
    "markup of a recipe or guide": "Recipe HowTo",
    "markup of a listing": "CollectionPage ItemList SearchResultsPage OfferCatalog og:product.group",
    "markup of an offer": "Product Offer AggregateOffer Service og:product",
    "markup of a business": "LocalBusiness PostalAddress ContactPoint",
    "being shared as an article": "og:article",
    "being shared as a site": "og:website",
    "the template of one post": "body:single body:article",
    "the template of an index": "body:archive body:category body:collection body:listing body:search",
    "the template of a home page": "body:home body:index",
    "a date of publication": "dated",
    "a next page": "paginated",
    "a password field": "password",
    "one <article>": "one_article",
    "a few <article>s": "some_articles",
    "many <article>s": "many_articles",
}
MARKUP = ["having markup", *_MARKS]
"""The names of the features."""

_COLUMNS = {mark: column for column, marks in enumerate(_MARKS.values(), 1) for mark in marks.split()}


def markup_features(page_types: pl.Series) -> NDArray[np.float64]:
    """A row of MARKUP for each document, which is all zeros for one that was no HTML page."""
    features = np.zeros((len(page_types), len(MARKUP)))
    features[:, 0] = page_types.is_not_null().to_numpy()
    marks = pl.DataFrame({"mark": page_types.cast(pl.List(pl.String))}).with_row_index().drop_nulls().explode("mark")
    found = marks.with_columns(pl.col("mark").replace_strict(_COLUMNS, default=None)).drop_nulls()
    features[found["index"].to_numpy(), found["mark"].cast(pl.UInt32).to_numpy()] = 1
    return features
