"""The stage that drops documents by their URL."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

import polars as pl
from pydantic import PositiveInt

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Job
from curation_assets.engine.rules import Rule, threshold
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.io.blocklists import covering_entries, entries, listed, read_lines, write_blocklist
from curation_assets.io.side_files import SideFile, SidePath
from curation_assets.recipe.settings import Settings
from curation_assets.resources.errors import RecipeError

_WORD = r"[\p{L}\p{N}]+"
# What a category of the UT1 lists holds beside its domains and URLs.
_NOT_LISTS = ("usage", "expressions", "very_restrictive_expression", "global_usage", "readme", "license", "licence")
_SIGNALS = {
    "blocked_domain": pl.String,
    "blocked_url": pl.String,
    "blocklist": pl.String,
    "url_word": pl.String,
    "url_soft_words": pl.UInt32,
    "url_substring": pl.String,
}


class Urls(Settings):
    """Drop documents by their URL. Each list of words may also be the path of a file with one word a line."""

    blocklists: tuple[SidePath, ...] | SidePath = ()
    """Files, folders, globs or URLs of lists: hosts files, UT1 categories, or one domain or URL a line."""

    domains: tuple[str, ...] = ()
    """More entries of that kind. A domain takes in its subdomains, and a URL all that lies below it."""

    allow: tuple[str, ...] = ()
    """Domains and URLs that pass, whatever else matches."""

    words: tuple[str, ...] | SidePath = ()
    """One of these as a whole word of the URL drops the document."""

    soft_words: tuple[str, ...] | SidePath = ()
    """Words that drop it only together."""

    min_soft_words: PositiveInt = 2
    """How many different soft words it takes, as in RefinedWeb."""

    substrings: tuple[str, ...] | SidePath = ()
    """These drop it wherever they stand among the URL's letters and digits."""


def blocklist(job: Job, lists: Sequence[tuple[str, SideFile]], domains: Sequence[str]) -> Output:
    """Blocked domains and URLs, as sorted hashes."""
    named = [(name, read_lines(side.file)) for name, side in lists]
    named += [("urls.domains", iter([pl.Series(domains)]))] if domains else []
    folder = job.scratch / "blocklist"
    folder.mkdir()
    counts = write_blocklist(named, folder)
    return Output(folder=job.store.publish(folder, "blocklist"), stats={"lists": counts})


def url_matches(
    documents: pl.DataFrame,
    blocklist: Artifact | None,
    allow: Sequence[str],
    words: Sequence[str],
    soft_words: Sequence[str],
    substrings: Sequence[str],
) -> pl.DataFrame:
    """The blocklist entry and the listed words that each document's URL matches."""
    urls = documents["url"]
    if allow:
        allowed = covering_entries(urls).filter(pl.col("entry").is_in(allow))["row"].unique()
        urls = urls.clone().scatter(allowed, None)
    table = (
        listed(urls, blocklist.folder)
        if blocklist
        else pl.DataFrame({"entry": urls.clear(len(urls)), "blocklist": None})
    )
    escaped = urls.filter(urls.str.contains("%", literal=True))
    tokens = urls.replace({url: unquote(url) for url in escaped}).str.to_lowercase().str.extract_all(_WORD)
    entry, token = pl.col("entry"), pl.element()
    return table.with_columns(tokens=tokens).select(
        "blocklist",
        blocked_domain=pl.when(entry.str.starts_with(".")).then(entry.str.slice(1)),
        blocked_url=pl.when(~entry.str.starts_with(".")).then(entry),
        url_word=pl.col("tokens").list.filter(token.is_in(words)).list.first(),
        url_soft_words=pl.col("tokens").list.filter(token.is_in(soft_words)).list.n_unique(),
        url_substring=pl.col("tokens").list.join("").str.extract_many(list(substrings)).list.first()
        if substrings
        else None,
    )


def _word_list(flow: Flow, name: str, given: tuple[str, ...] | str) -> list[str]:
    if isinstance(given, str):
        files = flow.graph.side_files(given, f"sources.{flow.name}.urls.{name}")
        given = tuple(line for side in files for lines in read_lines(side.file) for line in lines if line[:1] != "#")
    words = pl.Series(given, dtype=pl.String).str.to_lowercase().str.extract_all(_WORD).list.join("")
    return sorted(set(words) - {""})


def _entries(flow: Flow, name: str, given: tuple[str, ...]) -> list[str]:
    for line in given:
        if (found := entries(pl.Series([line]))).is_empty() or found.has_nulls():
            raise RecipeError(f"'{line}' is neither a domain nor a URL", f"sources.{flow.name}.urls.{name}")
    return sorted(entries(pl.Series(given))) if given else []


def _list_name(side: SideFile) -> str:
    """UT1 names the category by the folder alone."""
    category = re.search(r"(?<=[^/]/)[^/]+/(?:domains|urls)$", side.file.location)
    return category[0] if category and "/" not in side.name else side.name


def _blocklist(flow: Flow, urls: Urls) -> Asset | None:
    """Sources with the same lists share one asset."""
    paths = (urls.blocklists,) if isinstance(urls.blocklists, str) else urls.blocklists
    lists = [
        (_list_name(side), side)
        for path in paths
        for side in flow.graph.side_files(path, f"sources.{flow.name}.urls.blocklists")
        if side.name.rpartition("/")[2].partition(".")[0].lower() not in _NOT_LISTS
    ]
    if not (_entries(flow, "domains", urls.domains) or paths):
        return None
    arguments = {"lists": lists, "domains": urls.domains}
    shown = {"lists": {name: side.version[:12] for name, side in lists}, "domains": urls.domains}
    asset = Asset(f"{flow.name}/blocklist", blocklist, arguments, 1, shown=shown)
    alike = (other for other in flow.graph.assets.values() if other.build is blocklist and other.arguments == arguments)
    return next(alike, None) or flow.graph.add(asset)


@source_stage(Stage.URLS, "urls", Urls)
def filter_urls(flow: Flow, urls: Urls) -> None:
    arguments = {
        "blocklist": _blocklist(flow, urls),
        "allow": _entries(flow, "allow", urls.allow),
        **{name: _word_list(flow, name, getattr(urls, name)) for name in ("words", "soft_words", "substrings")},
    }
    flow.measure(url_matches, arguments, version=1, schema=_SIGNALS, columns=["url"])
    if arguments["blocklist"]:
        for reason in ("blocked_domain", "blocked_url"):
            # The second condition makes `explain` name the list.
            flow.drop(Rule(f"{reason} IS NOT NULL AND blocklist IS NOT NULL", "url", reason, "urls.blocklists"))
    if urls.words:
        flow.drop(Rule("url_word IS NOT NULL", "url", "url_word", "urls.words"))
    if urls.soft_words:
        reason, setting = "url_soft_words", "urls.min_soft_words"
        flow.drop(threshold(reason, ">=", urls.min_soft_words, stage="url", reason=reason, setting=setting))
    if urls.substrings:
        flow.drop(Rule("url_substring IS NOT NULL", "url", "url_substring", "urls.substrings"))
