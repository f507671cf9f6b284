"""Lists and benchmarks that a recipe names, as arguments of an asset."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from curation_assets.engine.graph import Graph
from curation_assets.io.files import SourceFile
from curation_assets.io.listing import list_files
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.read.settings import without_secrets

SidePath = Annotated[str, Field(min_length=1), AfterValidator(without_secrets)]


@dataclass(frozen=True)
class SideFile:
    name: str
    version: str
    """The content's digest, or a remote file's size and ETag."""
    file: SourceFile = field(compare=False)


def side_files(graph: Graph, path: str, key: str) -> list[SideFile]:
    """The files of a name, folder, glob or URL. `key` is blamed if there are none."""
    found = [
        SideFile(file.name, _version(graph, file), file)
        for files in list_files(path, graph.base, ours=[graph.store.home, graph.recipe_file.path]).values()
        for file in files
    ]
    if not found:
        raise RecipeError(f"no file matches {path}", key)
    graph.inputs |= {f"{key}: {file.name}": file.version for file in found}
    return found


def _version(graph: Graph, file: SourceFile) -> str:
    return f"{file.size} {file.stamp}" if file.is_remote else graph.fingerprints.identify(Path(file.location)).digest
