"""The keys of a source that say where its documents are."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from curation_assets.io.credentials import holds_secret
from curation_assets.io.fields import FieldNames
from curation_assets.io.formats import Format
from curation_assets.recipe.extract import Extract
from curation_assets.recipe.settings import Name, Settings, Share, source_keys

T = TypeVar("T")


def without_secrets(value: T) -> T:
    if holds_secret(value):
        raise ValueError("a recipe is stored and shared: put the credential in the environment, and ${NAME} here")
    return value


class Allow(Settings):
    """What may go wrong in a source's files without failing the run. All of it gets a verdict."""

    bad_records: Share | None = None
    """The share of a snapshot's records that may be unreadable. By default 1%, or five records if that is more."""

    damaged_files: bool = False
    """Keep what a truncated or corrupt file holds up to the damage."""

    missing_fields: bool = False
    """Accept files that lack `text_field` altogether, or an `id_field` or `url_field` that the recipe names."""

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

    format: Format | None = None
    """The format of every file. By default, what its extension or its first bytes say."""

    text_field: str = "text"
    """The field of a record that holds its text. A dotted path reaches into nested fields."""

    html_field: str | None = None
    """Instead of `text_field`: a field that holds a page, from which the text is extracted."""

    id_field: str | None = None
    """The field that holds a record's id. By default `id`; without one, the id is `file:record`."""

    url_field: str | None = None
    """The field that holds a record's address. By default `url`, `metadata.url` or `meta.url`."""

    extract: Extract = Field(default_factory=Extract)
    """How the text of HTML pages is extracted."""

    page_timeout: PositiveFloat = 120
    """Seconds after which a page's extraction counts as hung. Pages within the extractor's limits take far less."""

    sample: float = Field(1, gt=0, le=1)
    """For a pilot run, the share of files to read. A larger sample reuses the work of a smaller one."""

    allow: Allow = Field(default_factory=Allow)
    """What may go wrong without failing the run."""

    storage_options: Annotated[dict[str, Any], AfterValidator(without_secrets)] = {}
    """Options of the fsspec file system, such as `anon` or `endpoint_url` for S3, or `headers` for HTTP."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(getattr(self, key, None) is not None for key in ("path", "from_source", "rephrase")) != 1:
            raise ValueError("a source needs exactly one of `path`, `from` and `rephrase`")
        if self.snapshots and self.path and "{snapshot}" not in self.path:
            raise ValueError("`snapshots` needs {snapshot} in the path")
        if self.html_field and "text_field" in self.model_fields_set:
            raise ValueError("a source has either `text_field` or `html_field`")
        return self

    @property
    def field_names(self) -> FieldNames:
        return FieldNames(self.html_field or self.text_field, self.id_field, self.url_field, bool(self.html_field))
