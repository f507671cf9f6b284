"""What an extractor takes and gives. Readers find extractors here, by name, and import none."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from curation_assets.recipe.extract import REGISTERED, Extract
from curation_assets.recipe.registry import Registry


class Page(NamedTuple):
    html: bytes
    content_type: str | None = None
    """The HTTP header, such as `text/html; charset=utf-8`."""
    url: str | None = None


class Declarations(NamedTuple):
    robots: tuple[str, ...] = ()
    """Robots meta tags in lower case, in the syntax of X-Robots-Tag: `noai, nofollow`, or `ccbot: noindex`."""

    tdm_reservation: str | None = None
    """The content of the tdm-reservation meta tag; `1` reserves the right to mine the text."""

    licence_links: tuple[str, ...] = ()
    """Creative Commons addresses, the most authoritative first. Credits under pictures are left out."""

    page_types: tuple[str, ...] | None = None
    """What the markup says of the page's kind, such as `og:article` or `NewsArticle`. None where there is no page."""


Refusal = Literal["no_text", "too_large", "too_deep", "too_many_nodes"]


class Extracted(NamedTuple):
    """Either `text` or `refusal` is set."""

    text: str | None
    refusal: Refusal | None
    declared: Declarations = Declarations()


class Extractor(NamedTuple):
    extract: Callable[[Page, Extract], Extracted]
    fingerprint: Callable[[Extract], dict[str, str | int]]
    """Everything besides the settings that the text depends on, for the address of what is extracted."""


EXTRACTORS: Registry[Extractor] = REGISTERED
"""Every engine that `extract.engine` can name. A plug-in adds its own with `EXTRACTORS.add(name, extractor)`."""


def extract_pages(pages: Iterable[Page], settings: Extract) -> list[Extracted]:
    """A page's result depends on that page alone, so a batch may be of any size."""
    extract = EXTRACTORS[settings.engine].extract
    return [extract(page, settings) for page in pages]
