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
CONTENT_SIGNAL = "content-signal"
"""A line of a robots.txt, or a header, that allows or refuses training apart from crawling."""

_POLICIES = (*KINDS, CONTENT_SIGNAL)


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
    refused: dict[str, list[str | None]] = {kind: [None] * len(urls) for kind in _POLICIES}
    with (folder / "bodies").open("rb") as bodies:
        # Site by site, so that each policy is parsed once.
        for row in sorted(np.flatnonzero(firsts < lasts).tolist(), key=firsts.__getitem__):
            url = urls[row] if "://" in urls[row] else f"//{urls[row]}"
            for policy in range(firsts[row], lasts[row]):
                bodies.seek(starts[policy])
                file, body = KINDS[kinds[policy]], bodies.read(sizes[policy]).decode().removeprefix("\ufeff")
                for kind in (file, CONTENT_SIGNAL) if file == "robots.txt" else (file,):
                    with suppress(ValueError):  # No rule speaks of what is not a URL.
                        refused[kind][row] = refused[kind][row] or _refused(kind, body, url, agents)
    return pl.DataFrame(refused, dict.fromkeys(_POLICIES, pl.String))


def _refused(kind: str, body: str, url: str, agents: Sequence[str]) -> str | None:
    if kind == "tdmrep.json":
        # The protocol takes the first rule that matches, where a robots.txt takes the longest.
        matching = (reserves for location, reserves in _reservations(body) if not location.can_fetch(url, "*"))
        return agents[0] if next(matching, False) else None
    rules = _parsed(_signals_as_rules(body) if kind == CONTENT_SIGNAL else body)
    # An ai.txt speaks of kinds of media by their extensions, and a page is text whatever its own.
    urls = (url, re.split("[?#]", url)[0].rstrip("/") + "/.txt") if kind == "ai.txt" else (url,)
    return next((agent for agent in agents if not all(rules.can_fetch(each, agent) for each in urls)), None)


@lru_cache(maxsize=256)
def _parsed(robots: str) -> "Protego":
    from protego import Protego

    return Protego.parse(robots)


@lru_cache(maxsize=256)
def _reservations(tdmrep: str) -> list[tuple["Protego", bool]]:
    """Each rule's location, which is written as in a robots.txt, and whether it reserves the rights."""
    rules = []
    with suppress(ValueError, TypeError):  # A file that is no JSON array reserves nothing.
        rules = [rule for rule in orjson.loads(tdmrep) if isinstance(rule, dict) and "tdm-reservation" in rule]
    locations = ("".join(str(rule.get("location", "")).split()) for rule in rules)
    return [
        (_parsed(f"User-agent: *\nDisallow: {location}"), rule["tdm-reservation"] in (1, "1"))
        for location, rule in zip(locations, rules, strict=True)
    ]


def allows_training(signal: str) -> bool | None:
    """What a Content-Signal's value says of training, or None if it is silent."""
    stated = re.search(r"(?i)\bai-train\s*=\s*(yes|no)\b", signal)
    return stated[1].lower() == "yes" if stated else None


@lru_cache(maxsize=256)
def _signals_as_rules(robots: str) -> str:
    """A robots.txt that disallows what this one's Content-Signal lines refuse for training.

    A group that is silent on training is left out, so that its crawlers follow the signal that is meant for everyone.
    """
    rules, agents, in_head = [], ["*"], False
    for name, value in re.findall(r"(?m)^[ \t]*([\w-]+)[ \t]*:([^#\n]*)", robots.replace("\r", "\n")):
        if name.lower() == "user-agent":
            agents = [*agents, value] if in_head else [value]
        elif name.lower() == CONTENT_SIGNAL and (allows := allows_training(value)) is not None:
            path = re.match(r"\s*(/\S*)", value)
            rule = f"{'Allow' if allows else 'Disallow'}: {path[1] if path else '/'}"
            rules += [*(f"User-agent: {agent}" for agent in agents), rule]
        in_head = name.lower() == "user-agent"
    return "\n".join(rules)
