"""Make tables of labelled pages from the manuals in Debian's packages, whose main text has a known container."""

import argparse
import hashlib
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from curation_assets.io.extractors import Page
from curation_assets.stages.extract.blocks.outline import outline
from curation_assets.stages.extract.pages import parse

if TYPE_CHECKING:
    from turbohtml import Element


class Layout(NamedTuple):
    """Selectors for a manual's main text, and for the navigation within it."""

    main: str
    navigation: str = "nav"


_DOCBOOK = Layout("body", ".navheader, .navfooter, .navigation, .footer, .spirit-nav, body > table")
_DOXYGEN = Layout("div.contents", ".ttc")
_SPHINX = Layout('[role="main"], #yui-main')
_TEXINFO = Layout("body", ".header")

TRAINING = {
    "apache2-doc": Layout("#page-content", "#quickview, .top, .toplang, .bottomlang"),
    "asciidoctor-doc": Layout("main"),
    "cargo-doc": Layout("main", ".sub-container, .out-of-band, .srclink"),
    "cmake-doc": _SPHINX,
    "cppreference-doc-en-html": Layout("#content", ".t-navbar, #siteSub, #contentSub, .printfooter, #catlinks"),
    "erlang-doc": Layout("#content, main", ".footer"),
    "gap-doc": Layout("body", '[class^="chlink"], #mathjaxlink, .foot, .ChapSects'),
    "libboost1.74-doc": _DOCBOOK,
    "libglib2.0-doc": _DOCBOOK,
    "libitpp-doc": _DOXYGEN,
    "nim-doc": Layout("#content"),
    "nodejs-doc": Layout("#apicontent"),
    "octave-doc": _TEXINFO,
    "openjdk-17-doc": Layout("main"),
    "postgresql-doc-15": _DOCBOOK,
    "sqlite3-doc": Layout("body", "body > .nosearch, .fancy_toc"),
}
HELD_OUT = {
    "ceres-solver-doc": _SPHINX,
    "debian-reference-en": _DOCBOOK,
    "gnuplot-doc": Layout("body", ".navigation"),
    "libfftw3-doc": _TEXINFO,
    "libgtk-3-doc": _DOCBOOK,
    "libcoin-doc": _DOXYGEN,
    "libvigraimpex-doc": _DOXYGEN,
    "maxima-doc": _TEXINFO,
    "python-django-doc": _SPHINX,
    "python-mpmath-doc": _SPHINX,
}
"""No model learns from these, so that the benchmark of structure can."""

LAYOUTS = {
    **TRAINING,
    **HELD_OUT,
    # The manuals of the shared pages.
    "git-doc": Layout("#content"),
    "libeigen3-doc": _DOXYGEN,
    "mkdocs-doc": _SPHINX,
    "python3.11-doc": _SPHINX,
}
_PAGES_EACH = 25
_SIZES = range(4_000, 200_000)


def main_container(url: str, html: bytes) -> "Element | None":
    """The part of a manual's page that holds its main text, without the navigation."""
    layout = LAYOUTS[url.split("/")[2].removesuffix(".example")]
    container = parse(Page(html)).select_one(layout.main)
    return container and container.remove(layout.navigation)


def _pages(package: str) -> Iterator[tuple[str, bytes, str]]:
    """A sample of a package's pages, each with its address and main text. Indexes, which are all links, are skipped."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), folder], check=True)
        paths = [path.relative_to(folder) for path in Path(folder).rglob("*.html") if not path.is_symlink()]
        for path in sorted(paths, key=lambda path: hashlib.sha256(bytes(path)).digest()):
            url, file = f"https://{package}.example/{path.relative_to('usr')}", folder / path
            html = file.read_bytes() if file.is_file() else b""
            main = main_container(url, html) if len(html) in _SIZES else None
            if main and sum(len(link.text) for link in main.select("a[href]")) < len(" ".join(main.text.split())) / 2:
                blocks = outline(parse(Page(main.html.encode(), "text/html; charset=utf-8")), None).texts()
                yield url, html, "\n".join(blocks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write debian.parquet and debian_held_out.parquet")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, packages in ("debian", TRAINING), ("debian_held_out", HELD_OUT):
        rows = [row for package in packages for row in islice(_pages(package), _PAGES_EACH)]
        pl.DataFrame(rows, ["url", "html", "gold_text"], orient="row").write_parquet(folder / f"{name}.parquet")


if __name__ == "__main__":
    main()
