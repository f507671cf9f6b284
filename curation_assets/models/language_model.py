"""The settings of a language model behind an OpenAI-compatible endpoint."""

from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue

from curation_assets.recipe.pii import masking_of
from curation_assets.recipe.settings import Settings
from curation_assets.text.pii.spans import EVERYTHING, Masking

PLACEHOLDER = "{text}"


def _plain_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be an http or https URL, such as http://127.0.0.1:8000/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("must hold no password or query: recipes are published. Put the key in `key_variable`")
    return url


def _has_placeholder(prompt: str) -> str:
    if PLACEHOLDER not in prompt:
        raise ValueError(f"must contain {PLACEHOLDER}, where the document goes")
    return prompt


Prompt = Annotated[str, AfterValidator(_has_placeholder)]


class Endpoint(Settings):
    """How to reach a language model. Changing any of this asks nothing again."""

    url: Annotated[str, AfterValidator(_plain_url)]
    """The base URL, usually ending in `/v1`."""
    key_variable: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the environment variable that holds the key. Without it no key is sent, except that OpenAI's own
    service gets `OPENAI_API_KEY`."""
    concurrency: int = Field(8, ge=1, le=1024)
    """Requests in flight at once."""
    retries: int = Field(5, ge=0)
    """Further tries, with growing pauses, after a rate limit, a server error or a lost connection."""
    timeout: float = Field(600, gt=0)
    """Seconds to wait for one answer; the client's own default."""

    @property
    def is_openai(self) -> bool:
        url = urlsplit(self.url)
        return url.scheme == "https" and f".{url.hostname}".endswith(".api.openai.com")

    @property
    def variable(self) -> str | None:
        return self.key_variable or ("OPENAI_API_KEY" if self.is_openai else None)


class Generation(NamedTuple):
    """What, besides the prompt, decides an answer."""

    model: str
    parameters: dict[str, JsonValue]


class LanguageModel(Settings):
    """The keys of every block that asks a language model."""

    model: str
    """The model's name at the endpoint."""
    endpoint: Endpoint
    """Where the model is served."""
    parameters: dict[str, JsonValue] = {}
    """More fields for each request, such as `temperature` and `max_tokens`. Null leaves out one that we would send."""
    mask: bool = True
    """Mask personal data and credentials in what is sent: as the source's `pii` says, or else every kind of them.
    Switch it off only for a server of your own."""

    def request_fields(self, **defaults: JsonValue) -> dict[str, JsonValue]:
        if "max_completion_tokens" in self.parameters:
            defaults.pop("max_tokens", None)
        return {name: value for name, value in sorted((defaults | self.parameters).items()) if value is not None}

    def masking(self, source: Settings | None) -> Masking | None:
        """How to mask a source's text before it is sent, or with None the text of a file."""
        return ((source and masking_of(source)) or EVERYTHING) if self.mask else None
