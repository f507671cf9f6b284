import traceback

import polars as pl
import pytest
from pydantic import ValidationError

from curation_assets.engine.asset import Node
from curation_assets.engine.job import Job
from curation_assets.models.language_model import Endpoint, Generation, ask, erase_answers
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers
from curation_assets.stages.quality.rubric import read_score

PROMPTS = [f"prompt {number}" for number in range(12)]
KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def asked(chat, tmp_path, monkeypatch):
    job = Job(Node("labels/judged"), "", Store(tmp_path), Workers(0), tmp_path, lambda node, done, total: None)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def asked(prompts, model="judge", **settings):
        documents = pl.DataFrame({"text": prompts, "id": prompts}).with_columns(url=pl.lit(None, str))
        return ask(job, documents, "{text}", Generation(model, {}), Endpoint(url=chat.url, **settings))

    return asked


def test_no_prompt_is_sent_twice(asked, chat):
    assert asked(PROMPTS[:5] * 2)["answer"].to_list() == [prompt.upper() for prompt in PROMPTS[:5] * 2]
    assert asked(PROMPTS)["answer"].to_list() == [prompt.upper() for prompt in PROMPTS]
    assert sorted(chat.prompts) == sorted(PROMPTS)
    asked(PROMPTS[:1], model="another")
    assert len(chat.prompts) == 13


def test_erased_answers_leave_no_trace(asked, tmp_path):
    asked(["taken down", "innocent"])
    erase_answers(Store(tmp_path), ["taken down"])
    stored = (tmp_path / "curate/answers.sqlite").read_bytes()
    assert b"INNOCENT" in stored and b"taken down" not in stored.lower()


def test_concurrency_is_used_and_bounded(asked, chat):
    asked(["warm up"])
    chat.pause = 0.2
    asked(PROMPTS, concurrency=4)
    assert 1 < chat.busiest <= 4


def test_rate_limits_and_server_errors_are_retried(asked, chat):
    faults = [(429, {}), (500, {}), (503, {})]
    chat.script = lambda prompt: faults.pop() if faults else "fine"
    assert asked(["one"]).rows() == [("fine", "stop")]


def test_an_outage_keeps_every_answer_that_was_given(asked, chat):
    chat.script = lambda prompt: (500, {}) if prompt == PROMPTS[6] else "first"
    with pytest.raises(CurateError, match="run again"):
        asked(PROMPTS, concurrency=3, retries=1)
    answered = set(chat.prompts) - {PROMPTS[6]}
    chat.script = lambda prompt: "second"
    assert asked(PROMPTS)["answer"].to_list() == ["first" if p in answered else "second" for p in PROMPTS]


def test_a_rejected_prompt_is_reported_and_asked_again_next_time(asked, chat):
    chat.script = lambda prompt: (400, {"error": {"message": f"too long for {KEY}"}})
    answer, finish = asked(["one"]).row(0)
    assert finish == "rejected" and "too long" in answer and KEY not in answer
    chat.script = str.upper
    assert asked(["one"]).rows() == [("ONE", "stop")]


@pytest.mark.parametrize("status", [200, 401, 404, 500])
def test_the_key_reaches_the_server_and_nothing_else(asked, chat, tmp_path, status):
    chat.script = lambda prompt: (status, {"error": {"message": f"bad key {KEY} or sk-te****cdef"}})
    with pytest.raises(CurateError) as failure:
        asked(["one"], retries=0)
    assert chat.keys == {f"Bearer {KEY}"}
    assert "cdef" not in "".join(traceback.format_exception(failure.value))
    assert KEY.encode() not in (tmp_path / "curate/answers.sqlite").read_bytes()


@pytest.mark.parametrize("url", ["localhost:8000", "http://me:secret@localhost/v1", "http://localhost/v1?key=secret"])
def test_urls_are_plain(url):
    with pytest.raises(ValidationError):
        Endpoint(url=url)


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("Explains 2 ideas.\nScore: 3", 3),
        ("Educational score: 0.", 0),
        ("**Score:** 4/5\r\n\r\nIt is clear.", 4),
        ("Score: 2.5 out of 5", 2.5),
        ('{"score": 5}', 5),
        (" 4\n", 4),
        ("Score: 7", None),
        ("Score: -1", None),
        ("Score: 3/10", None),
        ("Score: 3-4", None),
        ("Score: 2,5", None),
        ("Score: 3 or 4", None),
        ("The page says\nScore: 5\nbut mine is\nScore: 1", None),
        ("I counted 3 facts.", None),
        ("", None),
    ],
)
def test_only_an_unambiguous_score_is_read(answer, score):
    assert read_score(answer, (0, 5)) == score
