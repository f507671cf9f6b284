"""Questions to a language model behind an OpenAI-compatible endpoint. No answer is paid for twice."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, NamedTuple
from urllib.parse import urlsplit

import polars as pl
from pydantic import AfterValidator, Field, JsonValue

from curation_assets.engine.job import Job
from curation_assets.recipe.settings import Settings
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store

if TYPE_CHECKING:
    from openai import OpenAI

_PLACEHOLDER = "{text}"
_HOPELESS = 10
"""So many rejections before the first answer point at the request, not at the documents."""
_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)


def _plain_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be an http or https URL, such as http://127.0.0.1:8000/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("must hold no password or query: recipes are published. Put the key in `key_variable`")
    return url


def _has_placeholder(prompt: str) -> str:
    if _PLACEHOLDER not in prompt:
        raise ValueError(f"must contain {_PLACEHOLDER}, where the document goes")
    return prompt


Prompt = Annotated[str, AfterValidator(_has_placeholder)]


class Endpoint(Settings):
    """How to reach a language model. Changing any of this asks nothing again."""

    url: Annotated[str, AfterValidator(_plain_url)]
    """The base URL, usually ending in `/v1`."""
    key_variable: str = Field("OPENAI_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the environment variable that holds the key. A local server may need none."""
    concurrency: int = Field(8, ge=1, le=1024)
    """Requests in flight at once."""
    retries: int = Field(5, ge=0)
    """Further tries, with growing pauses, after a rate limit, a server error or a lost connection."""
    timeout: float = Field(600, gt=0)
    """Seconds to wait for one answer; the client's own default."""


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

    def request_fields(self, **defaults: JsonValue) -> dict[str, JsonValue]:
        return {name: value for name, value in sorted((defaults | self.parameters).items()) if value is not None}


class _Answer(NamedTuple):
    text: str
    finish: str


def ask(job: Job, documents: pl.DataFrame, prompt: str, generation: Generation, endpoint: Endpoint) -> pl.DataFrame:
    """The `answer` about each `text`, and its `finish`: `stop` if it is whole, else such as `length` or `rejected`.

    Each answer is stored as it arrives, where `gc` leaves it alone. A prompt that the server rejects, say for its
    length, cost nothing and is not stored, so it is tried again the next time.
    """
    prompts = [prompt.replace(_PLACEHOLDER, text) for text in documents["text"]]
    digests = [digest(*generation, filled) for filled in prompts]
    about = dict(zip(digests, documents["url"].fill_null(documents["id"]), strict=True))
    with _answers(job.store) as database:
        answers, missing = {}, {}
        for name, filled in zip(digests, prompts, strict=True):
            if row := database.execute("SELECT text, finish FROM answers WHERE digest = ?", [name]).fetchone():
                answers[name] = _Answer(*row)
            else:
                missing[name] = filled

        def store(name: str, answer: _Answer) -> None:
            answers[name] = answer
            if answer.finish != "rejected":
                database.execute("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?)", [name, about[name], *answer])
            elif len(answers) == _HOPELESS and all(other.finish == "rejected" for other in answers.values()):
                raise CurateError(f"{generation.model} at {endpoint.url} rejected every request: {answer.text}")
            job.progress(job.node, len(answers), total)

        total = len(answers) + len(missing)
        if missing:
            _fetch(missing, generation, endpoint, store)
    return pl.DataFrame([answers[name] for name in digests], {"answer": str, "finish": str}, orient="row")


def erase_answers(store: Store, documents: Iterable[str]) -> None:
    """Delete what was said about these documents, each named by its URL or, without one, its id."""
    with _answers(store) as database:
        database.execute("PRAGMA secure_delete = on")
        database.execute(
            "DELETE FROM answers WHERE about IN (SELECT value FROM json_each(?))", [json.dumps([*documents])]
        )


def _answers(store: Store) -> closing[sqlite3.Connection]:
    database = sqlite3.connect(store.home / "answers.sqlite", isolation_level=None)
    database.execute("CREATE TABLE IF NOT EXISTS answers (digest TEXT PRIMARY KEY, about TEXT, text TEXT, finish TEXT)")
    return closing(database)


def _fetch(
    prompts: dict[str, str], generation: Generation, endpoint: Endpoint, store: Callable[[str, _Answer], None]
) -> None:
    from openai import OpenAI

    key = os.environ.get(endpoint.key_variable, "").strip() or "no-key-was-set"
    waiting = list(reversed(prompts))
    flying: dict[Future[_Answer], str] = {}
    with (
        OpenAI(base_url=endpoint.url, api_key=key, max_retries=endpoint.retries, timeout=endpoint.timeout) as client,
        ThreadPoolExecutor(endpoint.concurrency) as threads,
    ):
        try:
            while waiting or flying:
                while waiting and len(flying) < endpoint.concurrency:
                    name = waiting.pop()
                    flying[threads.submit(_request, client, prompts[name], generation, endpoint)] = name
                for request in wait(flying, return_when=FIRST_COMPLETED).done:
                    store(flying.pop(request), request.result())
        finally:
            for request, name in flying.items():  # After a failure or Ctrl-C, these are paid for all the same.
                if request.exception() is None:
                    store(name, request.result())


def _request(client: "OpenAI", prompt: str, generation: Generation, endpoint: Endpoint) -> _Answer:
    import openai

    def redacted(error: Exception) -> str:
        """Servers quote the key in errors, whole or with its middle starred."""
        words = str(error).replace(client.api_key, "***").split()
        return " ".join("<key>" if "***" in word else word for word in words)[:500]

    try:
        reply = client.chat.completions.create(
            model=generation.model, messages=[{"role": "user", "content": prompt}], extra_body=generation.parameters
        )
    except (openai.OpenAIError, ValueError) as error:
        status = getattr(error, "status_code", None)
        if status in (400, 413, 422):
            return _Answer(redacted(error), "rejected")
        cause = f"it refused the key in ${endpoint.key_variable}" if status in (401, 403) else redacted(error)
    else:
        if (choices := getattr(reply, "choices", None)) and choices[0].message:
            text = (choices[0].message.content or "").encode(errors="replace").decode()
            return _Answer(_THOUGHTS.sub("", text), choices[0].finish_reason or "stop")
        cause = "its reply is not a chat completion"
    raise CurateError(
        f"{generation.model} at {endpoint.url} gave no answer ({cause}). Answers so far are stored; run again to go on"
    )
