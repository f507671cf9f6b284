"""Which repository a file belongs to, and which licence files cover it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import NamedTuple

from curation_assets.io.repositories.languages import is_code
from curation_assets.io.repositories.licences import is_licence_file

_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.py|package\.json|Cargo\.toml|go\.mod|pom\.xml|build\.gradle(\.kts)?|CMakeLists\.txt"
    r"|Gemfile|composer\.json|mix\.exs|Package\.swift|pubspec\.yaml|DESCRIPTION|.*\.(sln|cabal|gemspec)"
)


class Membership(NamedTuple):
    """Folders are paths below the top, ending in a slash. The top itself is the empty path."""

    repository: str | None
    """None for a file that lies beside repositories, and in none."""
    licence_folder: str | None


class Tree:
    """A folder or archive of repositories. `names_in` gives a folder's entries, hidden ones too."""

    def __init__(self, names_in: Callable[[str], Collection[str]]) -> None:
        self._names_in = cache(names_in)
        self._rank = cache(self._rank_folder)
        self.licence_files = cache(self._licence_files)
        self.place = cache(self._place)

    @classmethod
    def of_paths(cls, paths: Iterable[str]) -> "Tree":
        entries: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            for folder, name in zip(_folders(folder_of(path)), path.split("/"), strict=True):
                entries[folder].add(name)
        return cls(entries.__getitem__)

    def _place(self, folder: str) -> Membership:
        """The repository is the nearest folder with `.git`, or else the topmost that looks like one."""
        above = _folders(folder)
        clones = [each for each in above if ".git" in self._names_in(each)]
        likeliest = max(above, key=self._rank)
        repository = clones[-1] if clones else likeliest if self._rank(likeliest) else next(iter(above[1:]), None)
        covering = (each for each in reversed(above) if each.startswith(repository or "") and self.licence_files(each))
        return Membership(repository, next(covering, None))

    def _rank_folder(self, folder: str) -> int:
        """A licence or a build file marks a repository. So does a README, but at the top it may describe them all."""
        names = self._names_in(folder)
        has_readme = any(name.lower().startswith("readme") for name in names)
        if self.licence_files(folder) or any(map(_MANIFEST.fullmatch, names)) or (folder and has_readme):
            return 2
        return int(not folder and any(map(is_code, names)))

    def _licence_files(self, folder: str) -> list[str]:
        return sorted(filter(is_licence_file, self._names_in(folder)))


def folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _folders(folder: str) -> list[str]:
    """From the top down to the folder itself."""
    return ["", *(folder[: slash.end()] for slash in re.finditer("/", folder))]
