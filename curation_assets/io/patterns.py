"""Which files a `path` names: wildcards, `{snapshot}`, and the files that are never input."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from curation_assets.io.files import is_url
from curation_assets.io.folders import Folders
from curation_assets.io.servers.server import Child

SNAPSHOT = "{snapshot}"

_CHOICE = re.compile(r"\{[^{},]*(?:,[^{},]*)+\}")
_WILDCARD = re.compile(r"(\{snapshot\}|\*+|\?|\[!?[^\]]+\])")
_NOT_INPUT = re.compile(
    r"""[.].* | ~\$.* | .*~ | \#.*\#                                     # hidden, and editors' own
    | _SUCCESS.* | _(started|committed)_.* | _(common_)?metadata | _temporary | _delta_log | .*_\$folder\$  # markers
    | __pycache__ | __MACOSX | Thumbs[.]db | desktop[.]ini
    | .*[.](?i:tmp|temp|part|partial|crdownload|incomplete|open|aria2|swp|_COPYING_)   # still being written
    """,
    re.VERBOSE | re.DOTALL,
)


class PathMatch(NamedTuple):
    snapshot: str | None
    name: str
    file: Child


class Pattern(NamedTuple):
    root: str
    """The folder above the first wildcard, or above the path's last name."""
    steps: tuple[str, ...]

    @classmethod
    def parse(cls, path: str, base: Path) -> "Pattern":
        """`base`, which a relative path starts from, is never taken for a pattern."""
        path = path.removeprefix("file://")
        if is_url(path):
            protocol, _, rest = path.partition("://")
            rest, mark, query = rest.partition("?") if protocol.lower().startswith("http") else (rest, "", "")
            host, *steps = rest.rstrip("/").split("/")
            root, steps = f"{protocol}://{host}", steps or [""]
            steps[-1] += mark + query
        else:
            local = Path(path).expanduser()
            root, steps = local.anchor or str(base), list(local.parts[bool(local.anchor) :]) or ["."]
        while len(steps) > 1 and not (_WILDCARD.search(steps[0]) or _CHOICE.search(steps[0])):
            root = f"{root.rstrip('/')}/{steps.pop(0)}"
        return cls(root, tuple(steps))

    def matches(self, folders: Folders, snapshots: Sequence[str] = ()) -> Iterator[PathMatch]:
        """With `snapshots` named, they are looked up and not searched for, which a web server may not allow."""
        if snapshots and any(SNAPSHOT in step for step in self.steps):
            for snapshot in snapshots:
                yield from _walk(folders, self.root, "", self.steps, snapshot)
        elif len(self.steps) == 1 and (named := _named(folders, self.root, self.steps[0])):
            if named.is_folder:
                yield from _walk(folders, named.location, "", ("**",), None)
            else:
                yield PathMatch(None, named.name.partition("?")[0] if is_url(self.root) else named.name, named)
        elif not _is_signed(self.root, self.steps[-1]):
            yield from _walk(folders, self.root, "", self.steps, None)


def _is_signed(folder: str, step: str) -> bool:
    return folder.lower().startswith(("http://", "https://")) and "?" in step


def _named(folders: Folders, folder: str, step: str) -> Child | None:
    """What is called exactly this. Real names have brackets in them, and such a name wins over the pattern."""
    if SNAPSHOT in step or "*" in step:
        return None
    return folders.child(folder, step)


def _walk(
    folders: Folders, folder: str, above: str, steps: tuple[str, ...], snapshot: str | None
) -> Iterator[PathMatch]:
    step, rest = steps[0], steps[1:]
    if choice := _CHOICE.search(step):
        for option in choice[0][1:-1].split(","):
            yield from _walk(folders, folder, above, (step.replace(choice[0], option, 1), *rest), snapshot)
        return
    literal = step if snapshot is None else step.replace(SNAPSHOT, snapshot)
    if rest and not _WILDCARD.search(literal):
        # Not looked up, since a web server may serve files and know nothing of their folders.
        yield from _walk(folders, f"{folder.rstrip('/')}/{literal}", f"{above}{literal}/", rest, snapshot)
        return
    if step == "**" and rest:
        yield from _walk(folders, folder, above, rest, snapshot)
        found = [(child, snapshot) for child in _inputs(folders, folder) if child.is_folder]
        rest = steps
    elif named := _named(folders, folder, literal):
        found = [(named, snapshot)]
    elif _WILDCARD.search(literal):
        expression = _expression(step, snapshot)
        matched = ((child, expression.fullmatch(child.name)) for child in _inputs(folders, folder))
        found = [(child, match.groupdict().get("snapshot", snapshot)) for child, match in matched if match]
        if step == SNAPSHOT:  # A file beside the snapshots' folders is not a snapshot.
            found = [item for item in found if item[0].is_folder] or found
    else:
        return
    for child, its_snapshot in found:
        if child.is_folder:
            yield from _walk(folders, child.location, f"{above}{child.name}/", rest or ("**",), its_snapshot)
        elif not rest:
            yield PathMatch(its_snapshot, above + child.name, child)


def is_input(name: str) -> bool:
    """Whether a wildcard may match a file or folder of this name."""
    return not _NOT_INPUT.fullmatch(name)


def _inputs(folders: Folders, folder: str) -> list[Child]:
    return [child for child in folders.children(folder) if is_input(child.name)]


@lru_cache
def _expression(step: str, snapshot: str | None) -> re.Pattern[str]:
    *pieces, ending = _WILDCARD.split(step)
    expression = ""
    for position, piece in enumerate(pieces):
        if position % 2 == 0:
            expression += re.escape(piece)
        elif piece == SNAPSHOT and snapshot is not None:
            expression += re.escape(snapshot)
        elif piece == SNAPSHOT:
            expression += "(?P=snapshot)" if "(?P<" in expression else "(?P<snapshot>.+?)"
        elif piece.startswith("["):
            members = re.escape(piece[1:-1].removeprefix("!")).replace("\\-", "-")
            ranges_run_up = all(low <= high for low, high in re.findall("(.)-(.)", piece[1:-1]))
            options = f"|[{'^' * piece.startswith('[!')}{members}]" if members and ranges_run_up else ""
            expression += f"(?:{re.escape(piece)}{options})"
        else:
            expression += "." if piece == "?" else ".*"
    # `*.jsonl` must not pass over `A.JSONL` in silence.
    stem, dot, extension = ending.partition(".")
    return re.compile(f"{expression}{re.escape(stem)}(?i:{re.escape(dot + extension)})", re.DOTALL)
