"""CPU time a page of each extraction engine on the shared pages, and the scores of the engines that are not ours.

`blocks` was trained on these pages, so its scores come from `python -m training.blocks --cross-validate`.
"""

import argparse
import os
import runpy
import time
from collections import Counter
from pathlib import Path

import polars as pl
import trafilatura

from curation_assets.io.extractors import Page, extract_pages
from curation_assets.recipe.extract import Extract

SHARED = Path(os.environ.get("CURATE_SHARED", Path(__file__).parents[2] / "shared"))
TABLES = [path for pattern in ("pages/*", "page_kinds/ma*") for path in sorted((SHARED / "data").glob(pattern))]
LIBRARY = "trafilatura alone"


def engine(name):
    return lambda pages: [result.text for result in extract_pages(pages, Extract(engine=name))]


ENGINES = {
    **{name: engine(name) for name in ("blocks", "trafilatura", "resiliparse")},
    LIBRARY: lambda pages: [trafilatura.extract(page.html) for page in pages],
}
SCORED = list(ENGINES)[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth page")
    every = parser.parse_args().every
    score = runpy.run_path(str(SHARED / "tools/score_extraction.py"))["score"]
    for extract in ENGINES.values():
        extract([Page(b"<p>Imports and compilation are not timed.")])

    seconds, count = Counter(), 0
    print(f"{'score on':20}", *(f"{name:>20}" for name in SCORED))
    for path in TABLES:
        table = pl.read_parquet(path).gather_every(every)
        texts = {name: {} for name in ENGINES}
        # The engines take turns, so that a busy moment slows them all.
        for rows in table.iter_slices(25):
            pages = [Page(html, url=url) for html, url in rows.select("html", "url").iter_rows()]
            for name, extract in ENGINES.items():
                start = time.process_time()
                results = extract(pages)
                seconds[name] += time.process_time() - start
                texts[name] |= {page.url: text for page, text in zip(pages, results, strict=True)}
        count += len(table)
        print(f"{path.stem:20}", *(f"{score(table, texts[name]):20.3f}" for name in SCORED))

    print(f"\n{f'{count} pages':20}{'ms a page':>12}{'speed':>12}")
    for name, spent in seconds.items():
        print(f"{name:20}{1000 * spent / count:12.2f}{seconds[LIBRARY] / spent:11.1f}x")


if __name__ == "__main__":
    main()
