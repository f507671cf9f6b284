"""Asking a language model about documents. No answer is paid for twice."""

import logging
import os
import re
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from curation_assets.engine.job import Job
from curation_assets.models.answers import Answer, Answers
from curation_assets.models.language_model import PLACEHOLDER, Endpoint, Generation
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import digest

if TYPE_CHECKING:
    from openai import OpenAI

_HOPELESS = 10
"""If none of so many answers is whole, the settings are at fault and not the documents."""

# Servers have words of their own for why an answer ended.
_WHOLE = {"stop", "eos", "eos_token", "stop_sequence", "end_turn", "end", "complete", "completed"}
_CUT_SHORT = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
_SERVER_FAULTS = {"error", "abort", "cancelled", "insufficient_system_resource"}

_REASONING_STARTS = re.compile(r"\s*(<(think|thinking|thought|seed:think)>|\[THINK\]|◁think▷|<\|channel\|>analysis)")
_REASONING_ENDS = re.compile(
    r"</(?:think|thinking|thought|seed:think)>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>"
)
_ABOUT_THE_PROMPT = re.compile(r"(?i)too long|context[ _](length|window|size)|content[ _](filter|policy|management)")
_HARMLESS_PROMPT = "Reply with the word OK."
_GO_ON = "Answers so far are stored; run again to go on"


class Chat(ExitStack):
    """One build's questions to one model. Leaving the `with` block stores the last answers."""

    def __init__(self, job: Job, generation: Generation, endpoint: Endpoint) -> None:
        super().__init__()
        self._job, self._generation, self._endpoint = job, generation, endpoint
        self._name = f"{generation.model} at {endpoint.url}"
        self._fields: dict[str, Any] = generation.parameters
        self._stored = self.enter_context(Answers(job.store))
        self._asked = self._whole = 0

    def ask(self, documents: pl.DataFrame, prompt: str) -> pl.DataFrame:
        """The `answer` about each `text`, without the model's reasoning, and its `finish`.

        That is `stop` if the answer is whole, `length` if it was cut short, and otherwise `rejected`. A prompt that
        the server rejects, say for its length, cost nothing and is not stored, so another build tries it again.
        """
        prompts = [prompt.replace(PLACEHOLDER, text) for text in documents["text"]]
        digests = [digest(*self._generation, filled) for filled in prompts]
        answers = self._stored.find(digests)
        self._whole += sum(answer.finish.lower() in _WHOLE for answer in answers.values())
        requests = zip(prompts, documents["url"].fill_null(documents["id"]), strict=True)
        missing = {name: request for name, request in zip(digests, requests, strict=True) if name not in answers}
        if missing:
            self._fetch(missing, answers)
        rows = [_final(answers[name], filled) for name, filled in zip(digests, prompts, strict=True)]
        return pl.DataFrame(rows, {"answer": str, "finish": str}, orient="row")

    def _fetch(self, requests: dict[str, tuple[str, str | None]], answers: dict[str, Answer]) -> None:
        client, total, waiting = self._client, len(answers) + len(requests), list(reversed(requests))
        flying: dict[Future[Answer], str] = {}

        def keep(request: Future[Answer]) -> Answer:
            name = flying.pop(request)
            answer = answers[name] = request.result()
            if answer.finish != "rejected":
                self._stored.add(name, requests[name][1], answer)
            return answer

        with ThreadPoolExecutor(self._endpoint.concurrency) as threads:
            try:
                while waiting or flying:
                    while waiting and len(flying) < self._endpoint.concurrency:
                        name = waiting.pop()
                        flying[threads.submit(self._request, client, requests[name][0])] = name
                    for request in wait(flying, timeout=0.2, return_when=FIRST_COMPLETED).done:
                        self._stop_if_hopeless(keep(request))
                        self._job.progress(self._job.node, len(answers), total)
                    self._stored.save()
            finally:
                for request in list(flying):  # After a failure or Ctrl-C, these are paid for all the same.
                    if request.exception() is None:
                        keep(request)

    def _stop_if_hopeless(self, answer: Answer) -> None:
        self._asked += 1
        self._whole += answer.finish.lower() in _WHOLE
        if self._asked < _HOPELESS or self._whole:
            return
        if answer.finish == "rejected":
            raise CurateError(f"{self._name} rejected every request: {answer.text}")
        if answer.finish.lower() in _CUT_SHORT:
            raise CurateError(
                f"{self._name} cut every answer short: raise `parameters.max_tokens`, which reasoning uses up"
            )
        raise CurateError(f"{self._name} finished no answer, and gives the reason '{answer.finish}'")

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import OpenAI

        endpoint = self._endpoint
        key = os.environ.get(endpoint.variable or "", "").strip() or "no-key-was-set"
        client = OpenAI(base_url=endpoint.url, api_key=key, max_retries=endpoint.retries, timeout=endpoint.timeout)
        if not endpoint.is_openai:
            client.organization = client.project = None  # The client takes these from the environment.
        return self.enter_context(client)

    def _request(self, client: "OpenAI", prompt: str) -> Answer:
        """Servers say 400 both of a prompt that is too long and of spent credit. A harmless prompt tells which."""
        answer = self._complete(client, prompt)
        if answer.finish == "rejected" and not _ABOUT_THE_PROMPT.search(answer.text):
            if self._complete(client, _HARMLESS_PROMPT).finish == "rejected":
                raise CurateError(f"{self._name} rejected every request: {answer.text}. {_GO_ON}")
            return self._complete(client, prompt)  # The trouble may just have passed.
        return answer

    def _complete(self, client: "OpenAI", prompt: str) -> Answer:
        import openai

        fields = self._fields
        try:
            reply = client.chat.completions.create(
                model=self._generation.model, messages=[{"role": "user", "content": prompt}], extra_body=fields
            )
        except (openai.OpenAIError, ValueError) as error:
            status, cause = getattr(error, "status_code", None), _redacted(error, client.api_key)
            if status in (400, 413, 422):
                return self._complete(client, prompt) if self._adapt(fields, cause) else Answer(cause, "rejected")
            if status in (401, 403):
                variable = self._endpoint.variable
                cause = f"it refused the key in ${variable}" if variable else "it wants a key: set `key_variable`"
        else:
            cause = "its reply is not a chat completion"
            if (choices := getattr(reply, "choices", None)) and choices[0].message:
                if (finish := choices[0].finish_reason or "stop").lower() not in _SERVER_FAULTS:
                    return Answer(_content(choices[0].message.content), finish)
                cause = f"it broke off with '{finish}'"
        raise CurateError(f"{self._name} gave no answer ({cause}). {_GO_ON}")

    def _adapt(self, sent: dict[str, Any], complaint: str) -> bool:
        """Whether to send other fields from now on. OpenAI's reasoning models refuse two that all others take."""
        fields = dict(sent)
        if "max_tokens" in fields and "max_completion_tokens" in complaint and "supported" in complaint:
            fields.setdefault("max_completion_tokens", fields.pop("max_tokens"))
        elif "temperature" in fields and re.search("(?i)unsupported (value|parameter): .?'temperature", complaint):
            del fields["temperature"]
        if fields != sent and self._fields is sent:
            logging.getLogger("curate").info("%s takes these request fields: %s", self._name, fields)
            self._fields = fields
        return fields != sent


def _content(content: str | list[dict[str, Any]] | None) -> str:
    """Some servers give a list of pieces, in which reasoning has a type of its own."""
    if isinstance(content, list):
        content = "".join(piece["text"] for piece in content if piece.get("type") == "text")
    return (content or "").encode(errors="replace").decode()


def _redacted(error: Exception, key: str) -> str:
    """Servers quote the key in errors, whole or with its middle starred."""
    said = str(body) if (body := getattr(error, "body", None)) else str(error)
    words = said.replace(key, "***").split()
    return " ".join("<key>" if "***" in word else word for word in words)[:500]


def _final(answer: Answer, prompt: str) -> Answer:
    """Many chat templates open the reasoning in the prompt, so only its closing tag comes back."""
    finish = answer.finish.lower()
    finish = "stop" if finish in _WHOLE else "length" if finish in _CUT_SHORT else "rejected"
    *reasoning, text = _REASONING_ENDS.split(answer.text)
    if not reasoning:
        return Answer("" if _REASONING_STARTS.match(text) else text, finish)
    if _REASONING_ENDS.search(prompt) and not (len(reasoning) == 1 and _REASONING_STARTS.match(answer.text)):
        return Answer(answer.text, "rejected")  # The tag may be quoted from the document, so any cut is a guess.
    return Answer(text.lstrip(), finish)
