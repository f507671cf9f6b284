"""The keys of a source that say where its documents are."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from curation_assets.io.credentials import holds_secret
from curation_assets.io.fields import FieldNames
from curation_assets.io.formats import format_names
from curation_assets.io.readers.reader import ReadOptions
from curation_assets.recipe.extract import Extract
from curation_assets.recipe.settings import Name, Settings, Share, source_keys
from curation_assets.resources.errors import nearest

T = TypeVar("T")


def without_secrets(value: T) -> T:
    if holds_secret(value):
        raise ValueError("a recipe is stored and shared: put the credential in the environment, and ${NAME} here")
    return value


def _known_format(name: str) -> str:
    if name not in format_names():
        raise ValueError(f"no format is called '{name}'; {nearest(name, format_names())}")
    return name


class Allow(Settings):
    """What may go wrong in a source's files without failing the run. All of it gets a verdict."""

    bad_records: Share | None = None
    """The share of a snapshot's records that may be unreadable. By default 1%, or five records if that is more."""

    damaged_files: bool = False
    """Keep what a truncated or corrupt file holds up to the damage."""

    missing_fields: bool = False
    """Accept files that lack `text_field` altogether, or an `id_field` or `url_field` that the recipe names."""

    unknown_formats: bool = False
    """Pass over files of a kind that no reader takes, such as spreadsheets. Their documents are not in the corpus."""

    no_files: bool = False
    """Accept a `path` that matches nothing."""


@source_keys
class Reading(Settings):
    path: Annotated[str, Field(min_length=1), AfterValidator(without_secrets)] | None = None
    """A file, folder, glob or URL. Each value of `{snapshot}` in it is a snapshot; without it there is one."""

    from_source: Name | None = Field(None, alias="from")
    """Instead of `path`: another source, whose documents this one takes without extracting them again."""

    snapshots: tuple[Annotated[str, BeforeValidator(str)], ...] = ()
    """The values of `{snapshot}` to read. By default, all that can be listed."""

    format: Annotated[str, AfterValidator(_known_format)] | None = None
    """The format of every file, also inside archives: `warc`, `jsonl`, `json`, `csv`, `tsv`, `parquet`, `arrow`,
    `lines`, `text`, `html`, `pdf`, `epub`, `notebook`, `wikipedia`, `stackexchange`, or a plug-in's. By default, what
    its extension or its first bytes say."""

    text_field: str | Annotated[tuple[str, ...], Field(min_length=1)] = "text"
    """The field of a record that holds its text, or several to join. A dotted path reaches into nested fields. A record
    without `text` gives its chat messages, if it has any."""

    html_field: str | None = None
    """Instead of `text_field`: a field that holds a page, from which the text is extracted."""

    id_field: str | None = None
    """The field that holds a record's id. By default `id`; without one, the id is `file:record`."""

    url_field: str | None = None
    """The field that holds a record's address. By default `url`, `metadata.url` or `meta.url`."""

    quoted: bool | None = None
    """Whether CSV and TSV files put cells in quotes. By default CSV files do, and a TSV file's own quotes decide."""

    pdfs: bool = True
    """Read the PDFs in WARC files, as well as the pages. Presets of published web corpora switch this off."""

    source_code: bool = False
    """Read folders and archives as repositories: every file as it stands, with its `repository`, `path`,
    `programming_language` and `licence`, and without lock files, vendored code and bundles. `code` sets it."""

    extract: Extract = Field(default_factory=Extract)
    """How the text of HTML pages is extracted."""

    page_timeout: PositiveFloat = 120
    """Seconds after which the extraction of a page or PDF counts as hung. Those within our limits take far less.
    Changing it reads again only the files in which one timed out."""

    sample: float = Field(1, gt=0, le=1)
    """For a pilot run, the share of files to read, beside all of a crawl's robots.txt files. A larger sample reuses
    the work of a smaller one."""

    connections: PositiveInt | None = None
    """The most remote files that are read at once, over all workers. By default 8 from Common Crawl's web server, which
    blocks more than about 10, and no limit elsewhere."""

    allow: Allow = Field(default_factory=Allow)
    """What may go wrong without failing the run."""

    storage_options: Annotated[dict[str, Any], AfterValidator(without_secrets)] = {}
    """Options of the fsspec file system, such as `anon` or `endpoint_url` for S3, `headers` for HTTP,
    `token` for the hub, or `collinfo` for the address of the list of crawls of a mirror of Common Crawl."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(getattr(self, key, None) is not None for key in ("path", "from_source", "rephrase")) != 1:
            raise ValueError("a source needs exactly one of `path`, `from` and `rephrase`")
        if self.snapshots and self.path and "{snapshot}" not in self.path:
            raise ValueError("`snapshots` needs {snapshot} in the path")
        if self.html_field and "text_field" in self.changed_keys:
            raise ValueError("a source has either `text_field` or `html_field`")
        return self

    @property
    def read_options(self) -> ReadOptions:
        names = FieldNames(self.html_field or self.text_field, self.id_field, self.url_field, bool(self.html_field))
        return ReadOptions(names, self.format, self.quoted, self.pdfs, self.source_code)
