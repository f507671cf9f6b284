"""Writing the sample's readable texts in the formats that real data comes in."""

import gzip
import html
import io
import json
import uuid
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from curation_assets.recipe.yaml import parse
from curation_assets.resources.errors import RecipeError

_HERE = Path(__file__).parent
_PAGE = """<!doctype html>
<html><head><meta charset="utf-8"><title>{title}</title></head>
<body>
<nav><a href="/">Home</a> <a href="/archive">Archive</a> <a href="/about">About</a></nav>
<main><article><h1>{title}</h1>
{paragraphs}
</article></main>
<footer><a href="/privacy">Privacy</a> <a href="/contact">Contact</a></footer>
</body></html>
"""


def write_sample(folder: Path, store: str | None = None) -> Path:
    """Returns the recipe's path. A sample that is there already stays as its user left it."""
    files, readme, recipe = sample_files(), folder / "README.txt", folder / "recipe.yaml"
    if store:
        files[recipe.name] += f"\nstore: {store}\n".encode()
    ours = readme.is_file() and readme.read_bytes().startswith(files[readme.name].partition(b".")[0])
    if ours and recipe.exists():
        return recipe
    # The recipe's wildcards would take in whatever else lay in these folders.
    taken = [name for name in sorted({name.partition("/")[0] for name in files}) if (folder / name).exists()]
    if taken and not ours:
        raise RecipeError(f"{folder / taken[0]} exists already, and is left as it is: name a new folder")
    for name, content in files.items():
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    return recipe


def sample_files() -> dict[str, bytes]:
    """The README first and the recipe last, by which an unfinished sample is known."""
    crawl, texts = (parse((_HERE / name).read_text("utf-8"), name) for name in ("crawl.yaml", "texts.yaml"))
    return {
        "README.txt": (_HERE / "README.txt").read_bytes(),
        **{f"{name}/pages.warc.gz": _warc(pages, name.partition("/")[2]) for name, pages in crawl.items()},
        **{name: _table(name, records) for name, records in texts.items()},
        "recipe.yaml": (_HERE / "recipe.yaml").read_bytes(),
    }


def _table(name: str, records: list[Any]) -> bytes:
    rows = [{"text": record} if isinstance(record, str) else record for record in records]
    if name.endswith(".parquet"):
        buffer = io.BytesIO()
        pl.DataFrame(rows).write_parquet(buffer)
        return buffer.getvalue()
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    return bytes(pa.compress(lines, "zstd")) if name.endswith(".zst") else lines


def _warc(pages: list[dict[str, str]], month: str) -> bytes:
    """Each record is a gzip member of its own, as crawlers write them."""
    return b"".join(gzip.compress(_record(page, month), mtime=0) for page in pages)


def _record(page: dict[str, str], month: str) -> bytes:
    body = (page.get("html") or _html(page)).encode()
    http = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
    response = _head("HTTP/1.1 200 OK", http) + body
    warc = {
        "WARC-Type": "response",
        "WARC-Record-ID": f"<{uuid.uuid5(uuid.NAMESPACE_URL, page['url'] + month).urn}>",
        "WARC-Date": f"{month}-15T12:00:00Z",
        "WARC-Target-URI": page["url"],
        "Content-Type": "application/http; msgtype=response",
        "Content-Length": len(response),
    }
    return _head("WARC/1.1", warc) + response + b"\r\n\r\n"


def _head(first: str, fields: dict[str, Any]) -> bytes:
    return "\r\n".join([first, *(f"{name}: {value}" for name, value in fields.items()), "", ""]).encode()


def _html(page: dict[str, str]) -> str:
    lines = f"{page['text'].strip()} {page.get('more', '')}".strip().splitlines()
    paragraphs = "\n".join(f"<p>{html.escape(line)}</p>" for line in lines)
    return _PAGE.format(title=html.escape(page["title"]), paragraphs=paragraphs)
