"""Sites' robots.txt, ai.txt and tdmrep.json, as found in a crawl, and what they say of a URL."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import orjson
import polars as pl

from curation_assets.io.blocklists import hashed

if TYPE_CHECKING:
    from protego import Protego

KINDS = ("robots.txt", "ai.txt", "tdmrep.json")


def _site(hosts: pl.Series) -> pl.Series:
    return hosts.str.to_lowercase().str.replace_all(r"^www\.|\.?(?::\d*)?$", "")


def write_policies(tables: Iterable[pl.DataFrame], folder: Path) -> int:
    """Store tables of `host`, `kind` and `body` so that a worker reads only its own sites'. Returns their number."""
    places: dict[int, int] = {}
    rows = [np.empty((0, 4), np.uint64)]
    with (folder / "bodies").open("wb") as bodies:
        for table in tables:
            starts = []
            for name, body in zip(hashed(table["body"]).tolist(), table["body"], strict=True):
                if name not in places:  # Most sites have their platform's.
                    places[name] = bodies.tell()
                    bodies.write(body.encode())
                starts.append(places[name])
            kinds = table["kind"].cast(pl.Enum(KINDS)).to_physical()
            columns = (hashed(_site(table["host"])), kinds, starts, table["body"].str.len_bytes())
            rows.append(np.stack([np.asarray(column, np.uint64) for column in columns], axis=1))
    distinct = np.unique(np.concatenate(rows), axis=0)
    np.save(folder / "sites.npy", np.ascontiguousarray(distinct.T))
    return len(distinct)


def refusals(urls: pl.Series, folder: Path, agents: Sequence[str]) -> pl.DataFrame:
    """For each URL and each kind of policy, the first of the agents that any capture of it refuses."""
    sites, kinds, starts, sizes = np.load(folder / "sites.npy", mmap_mode="r")
    hosts = urls.str.extract(r"^(?:[A-Za-z]+://)?(?:[^/?#]*@)?([^/?#]*)").fill_null("")
    wanted = hashed(_site(hosts))
    firsts, lasts = np.searchsorted(sites, wanted), np.searchsorted(sites, wanted, side="right")
    refused: dict[str, list[str | None]] = {kind: [None] * len(urls) for kind in KINDS}
    with (folder / "bodies").open("rb") as bodies:
        # Site by site, so that each policy is parsed once.
        for row in sorted(np.flatnonzero(firsts < lasts).tolist(), key=firsts.__getitem__):
            url = urls[row] if "://" in urls[row] else f"//{urls[row]}"
            for policy in range(firsts[row], lasts[row]):
                bodies.seek(starts[policy])
                kind, body = KINDS[kinds[policy]], bodies.read(sizes[policy]).decode()
                with suppress(ValueError):  # No rule speaks of what is not a URL.
                    refused[kind][row] = refused[kind][row] or _refused(kind, body, url, agents)
    return pl.DataFrame(refused, dict.fromkeys(KINDS, pl.String))


def _refused(kind: str, body: str, url: str, agents: Sequence[str]) -> str | None:
    rules = _parsed(kind, body)
    # An ai.txt speaks of kinds of media by their extensions, and a page is text whatever its own.
    urls = (url, re.split("[?#]", url)[0].rstrip("/") + "/.txt") if kind == "ai.txt" else (url,)
    return next((agent for agent in agents if not all(rules.can_fetch(each, agent) for each in urls)), None)


@lru_cache(maxsize=256)
def _parsed(kind: str, body: str) -> "Protego":
    from protego import Protego

    return Protego.parse(_as_robots(body) if kind == "tdmrep.json" else body.removeprefix("\ufeff"))


def _as_robots(tdmrep: str) -> str:
    """The TDM Reservation Protocol writes its locations as robots.txt does."""
    lines = ["User-agent: *"]
    with suppress(ValueError, TypeError, KeyError):  # A broken file reserves what it has said so far.
        for rule in orjson.loads(tdmrep.removeprefix("\ufeff")):
            verb = "Disallow" if rule["tdm-reservation"] in (1, "1") else "Allow"
            lines.append(f"{verb}: {''.join(str(rule['location']).split())}")
    return "\n".join(lines)
