"""The share of code blocks, formulas and table rows that come out exactly, from `blocks` and from trafilatura.

What is expected never comes from our extractor. For manuals it is read from the page's main container, by what their
generators are known to write, and for the `markup` pages from their expected Markdown.

- A code block is exact when its lines follow one another with their relative indentation, and nothing else is on them.
  One of a single line may also be in a cell of a row, or between backticks.
- A formula is exact when its LaTeX is there, apart from spaces and the synonyms in `spelling`.
- A row is exact when a line has its cells' letters and digits, each in its own column, with spans filled or empty.
"""

import argparse
import os
import re
import sys
import textwrap
from collections import Counter
from functools import lru_cache
from pathlib import Path

import polars as pl
import trafilatura

sys.path.insert(0, str(Path(__file__).parents[1]))

from curation_assets.io.extractors import Page, extract_pages
from curation_assets.recipe.extract import Extract
from training.manuals import main_container

SHARED = Path(os.environ.get("CURATE_SHARED", Path(__file__).parents[2] / "shared"))
KINDS = ("code", "formulas", "rows")
ENGINES = {
    "blocks": lambda url, html: extract_pages([Page(html, url=url)], Extract())[0].text,
    # With the settings under which it keeps most structure.
    "trafilatura": lambda url, html: trafilatura.extract(html, output_format="markdown", favor_recall=True),
}
FENCE = re.compile(r"^ *(`{3,})[^\n]*\n(.*?)\n *\1$", re.DOTALL | re.MULTILINE)


def in_manual(url, html):
    main = main_container(url, html)
    if not main:
        return {}
    main.remove("span.lineno, span.linenos, .listing_lines, pre.line-numbers, pre button, a.headerlink, script, style")
    for line_break in main.select("pre br"):
        line_break.insert_adjacent_html("afterend", "\n")
    code = [part.text for pre in main.select("pre:not(pre *)") for part in pre.select("code.mjs, code.cjs") or [pre]]
    code += ["\n".join(line.text for line in block.select("div.line")) for block in main.select("div.fragment")]
    sources = [image.attr("alt") or "" for image in main.select("img.formulaInl, img.formulaDsp")]
    sources += [holder.text for holder in main.remove(".eqno").select(":is(span, div).math.notranslate")]
    formulas = [re.sub(r"^(\$|\\[(\[])|(\$|\\[)\]])$", "", source.strip()) for source in sources]
    # A table with headings is one of data. Rows with code of several lines or pictures have no one right line.
    tables = main.select("table:has(th):not(:has(table, pre, div.fragment, img))")
    return {"code": code, "formulas": formulas, "rows": [row for table in tables for row in grid(table.rows())]}


def in_markdown(markdown):
    prose = FENCE.sub("", markdown)
    formulas = re.findall(r"\$\$(.+?)\$\$|\$(?![\s\d])([^$\n]+)(?<!\s)\$", prose, re.DOTALL)
    tables = re.findall(r"(?:^\|.*\|\n?)+", prose, re.MULTILINE)
    rows = [row for table in tables for row in grid([cells(line)[1:] for line in table.splitlines()])]
    return {
        "code": [code for _, code in FENCE.findall(markdown)],
        "formulas": list(map("".join, formulas)),
        "rows": rows,
    }


def letters(text):
    return re.sub(r"[\W_]", "", text)


def cells(line):
    return [letters(cell) for cell in re.split(r"(?<!\\)\|", line)]


def grid(rows):
    """Without the columns that are empty throughout, and the rows with fewer than two different values."""
    width = max(map(len, rows), default=0)
    columns = zip(*(row + [""] * (width - len(row)) for row in rows), strict=True)
    rows = zip(*(column for column in columns if "".join(column).strip()), strict=True)
    return [row for row in ([letters(cell) for cell in row] for row in rows) if len(set(row) - {""}) > 1]


def has_code(text, code):
    wanted, lines = code_lines(code), text.replace("\xa0", " ").split("\n")
    if len(wanted) == 1 and any(wanted[0] in line for line in lines if " | " in line or f"`{wanted[0]}`" in line):
        return True
    starts = (place for place, line in enumerate(lines) if line.strip() == wanted[0].strip())
    return any(code_lines("\n".join(lines[start : start + len(wanted)])) == wanted for start in starts)


def code_lines(code):
    lines = (line.rstrip() for line in code.replace("\xa0", " ").replace("\u200b", "").split("\n"))
    return textwrap.dedent("\n".join(lines)).strip("\n").split("\n")


def has_formula(text, formula):
    return spelling(formula) in spelling(text)


@lru_cache(2)
def spelling(latex):
    """A formula that the page has only as MathML can be spelt in several ways."""
    latex = re.sub(r"\\(?:left|right)\b|(?<=\\[lgn]e)q\b|\s", "", latex)
    return re.sub(r"(?<=[_^])\{(\w)\}", r"\1", latex)


def has_row(text, row):
    for line in text.split("\n"):
        # Markdown puts a bar before the first cell too.
        for found in (cells(line), cells(line)[1:]) if "|" in line else ():
            found += [""] * (len(row) - len(found))
            spans = (place > 0 and cell == row[place - 1] for place, cell in enumerate(row))
            matches = (got == cell or (span and not got) for got, cell, span in zip(found, row, spans, strict=False))
            if all(matches) and not any(found[len(row) :]):
                return True
    return False


CHECKS = {"code": has_code, "formulas": has_formula, "rows": has_row}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manuals", type=Path, nargs="*", help="tables written by `python -m training.manuals`")
    parser.add_argument("--cross-validated", type=Path, metavar="FOLDER", help="held-out texts of `blocks`, by table")
    parser.add_argument("--misses", action="store_true", help="print what `blocks` misses")
    arguments = parser.parse_args()
    print(f"{'':18}{'':10}{'count':>8}", *(f"{name:>12}" for name in ENGINES))
    for path in [SHARED / f"data/page_kinds/{name}.parquet" for name in ("manuals", "markup")] + arguments.manuals:
        held_out = arguments.cross_validated and arguments.cross_validated / path.name
        known = dict(pl.read_parquet(held_out).iter_rows()) if held_out and held_out.exists() else {}
        counts = Counter()
        for url, html, gold in pl.read_parquet(path).select("url", "html", "gold_text").iter_rows():
            expected = in_markdown(gold) if path.stem == "markup" else in_manual(url, html)
            items = [(kind, item) for kind, its in expected.items() for item in its if "".join(item).strip()]
            counts.update(kind for kind, _ in items)
            for name, extract in ENGINES.items() if items else ():
                text = (known[url] if name == "blocks" and url in known else extract(url, html)) or ""
                for kind, item in items:
                    counts[kind, name] += (is_exact := CHECKS[kind](text, item))
                    if arguments.misses and name == "blocks" and not is_exact:
                        print(f"{kind} {url} {item!r:.200}", file=sys.stderr)
        for kind in (kind for kind in KINDS if counts[kind]):
            shares = (f"{counts[kind, name] / counts[kind]:12.3f}" for name in ENGINES)
            print(f"{path.stem:18}{kind:10}{counts[kind]:8}", *shares)


if __name__ == "__main__":
    main()
