"""Lists, examples and benchmarks that a recipe names, as arguments of an asset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from curation_assets.io.credentials import holds_secret
from curation_assets.io.files import SourceFile, local_stamp
from curation_assets.io.listing import list_files
from curation_assets.resources.files import Fingerprints, InputFile


def _without_secrets(path: str) -> str:
    if holds_secret(path):
        raise ValueError("a recipe is stored and shared: put the credential in the environment, and ${NAME} here")
    return path


SidePath = Annotated[str, Field(min_length=1), AfterValidator(_without_secrets)]


@dataclass(frozen=True)
class SideFile:
    name: str
    version: str
    """The content's digest, or a remote file's size and ETag."""
    listed: SourceFile = field(compare=False)
    local: InputFile | None = field(compare=False)

    @property
    def file(self) -> SourceFile:
        """That very content, for `open_input`, on whichever machine asks. It is an error if it has changed."""
        if self.local is None:
            return self.listed
        path = self.local.path
        status = path.stat()
        return self.listed._replace(location=str(path), size=status.st_size, stamp=local_stamp(status))


def side_files(path: str, base: Path, fingerprints: Fingerprints, ours: Sequence[Path]) -> list[SideFile]:
    """Stages call `Graph.side_files`."""
    found = []
    for file in (file for files in list_files(path, base, ours=ours).values() for file in files):
        local = None if file.is_remote else fingerprints.identify(Path(file.location))
        found.append(SideFile(file.name, local.digest if local else f"{file.size} {file.stamp}", file, local))
    return found
