"""The extractors, behind one function that also enforces their limits."""

import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from curation_assets.io.extractors import EXTRACTORS, Declarations, Extracted, Extractor, Page
from curation_assets.recipe.extract import Extract
from curation_assets.stages.extract.blocks.model import load_model
from curation_assets.stages.extract.blocks.outline import outline
from curation_assets.stages.extract.declarations import declarations
from curation_assets.stages.extract.pages import parse

if TYPE_CHECKING:
    from turbohtml import Document

MAX_BYTES = 16 * 2**20
BLOCKS_MODEL = Path(__file__).parent / "blocks" / "model.npz"


class Engine(NamedTuple):
    main_text: Callable[[Page, "Document", Declarations, Extract], str]
    version: int
    libraries: tuple[str, ...]
    max_depth: int
    max_nodes: int
    model: Path | None = None


def _blocks(page: Page, document: "Document", declared: Declarations, settings: Extract) -> str:
    return load_model(BLOCKS_MODEL).main_text(outline(document, page.url, declared.page_types or ()))


def _trafilatura(page: Page, document: "Document", declared: Declarations, settings: Extract) -> str:
    # It throws these away too, but only after several searches through them. Linked data tells it of forums.
    document.remove('style, link, meta, svg, script:not([type="application/ld+json"])')
    extract = _import_trafilatura().extract
    # Its own deduplication is left off, because it makes a page's text depend on the pages before it.
    return extract(document.html, favor_precision=settings.favour_precision, include_comments=False) or ""


@cache
def _import_trafilatura() -> ModuleType:
    with warnings.catch_warnings(action="ignore"):  # Of a proxy library that its downloader would like.
        return import_module("trafilatura")


def _resiliparse(page: Page, document: "Document", declared: Declarations, settings: Extract) -> str:
    from resiliparse.extract.html2text import extract_plain_text

    # Its parser can take gigabytes to mend unclosed tags, so it is given the mended page.
    return str(extract_plain_text(document.html, main_content=True, alt_texts=settings.alt_texts))


ENGINES: dict[str, Engine] = {
    "blocks": Engine(_blocks, 8, ("turbohtml",), max_depth=500, max_nodes=300_000, model=BLOCKS_MODEL),
    # lxml silently drops what lies deeper than 255 levels.
    "trafilatura": Engine(_trafilatura, 4, ("turbohtml", "trafilatura", "lxml"), max_depth=250, max_nodes=100_000),
    "resiliparse": Engine(_resiliparse, 3, ("turbohtml", "resiliparse"), max_depth=500, max_nodes=100_000),
}


def fingerprint(settings: Extract) -> dict[str, str | int]:
    import hashlib

    engine = ENGINES[settings.engine]
    model = {"model": hashlib.blake2b(engine.model.read_bytes(), digest_size=16).hexdigest()} if engine.model else {}
    return {"version": engine.version, **{name: metadata.version(name) for name in engine.libraries}, **model}


def _extract(page: Page, settings: Extract) -> Extracted:
    engine = ENGINES[settings.engine]
    if len(page.html) > MAX_BYTES:
        return Extracted(None, "too_large")
    document = parse(page)
    if document.xpath(f"count(/descendant::*) > {engine.max_nodes}"):
        return Extracted(None, "too_many_nodes")
    # Nearly all pages are spared the longer query by the shorter.
    if all(document.xpath(f"boolean({'/*' * (depth + 1)})") for depth in (40, engine.max_depth)):
        return Extracted(None, "too_deep")
    declared = declarations(document)
    text = engine.main_text(page, document, declared, settings).strip()
    return Extracted(text, None, declared) if text else Extracted(None, "no_text", declared)


for _name in ENGINES:
    EXTRACTORS.add(_name, Extractor(_extract, fingerprint))
