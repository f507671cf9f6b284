import sqlite3
import traceback
from contextlib import closing

import polars as pl
import pytest
from pydantic import ValidationError

from curation_assets.engine.asset import Node
from curation_assets.engine.job import Job
from curation_assets.engine.migration.answers import migrate
from curation_assets.models import answers
from curation_assets.models.answers import Answer, Answers, erase_answers, subjects
from curation_assets.models.chat import Chat
from curation_assets.models.language_model import Endpoint, Generation, LanguageModel
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers
from curation_assets.stages.quality.rubric import read_class, read_score

PROMPTS = [f"prompt {number}" for number in range(12)]
KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def asked(chat, tmp_path, monkeypatch):
    job = Job(Node("labels/judged"), "", Store(tmp_path), Workers(0), tmp_path, lambda node, done, total: None)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def asked(prompts, model="judge", parameters=None, **settings):
        documents = pl.DataFrame({"text": prompts, "id": prompts}).with_columns(url=pl.lit(None, str))
        with Chat(job, Generation(model, parameters or {}), Endpoint(url=chat.url, **settings)) as session:
            return session.ask(documents, "{text}")

    return asked


def stored(folder):
    """Every answer in every file, copies included, as one text."""
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return "".join(pl.read_parquet(data[data.index(b"PAR1") : -1]).write_json() for data in files)


def test_no_prompt_is_sent_twice(asked, chat):
    assert asked(PROMPTS[:5] * 2)["answer"].to_list() == [prompt.upper() for prompt in PROMPTS[:5] * 2]
    assert asked(PROMPTS)["answer"].to_list() == [prompt.upper() for prompt in PROMPTS]
    assert sorted(chat.prompts) == sorted(PROMPTS)
    asked(PROMPTS[:1], model="another")
    assert len(chat.prompts) == 13


def test_erased_answers_leave_no_trace(asked, tmp_path):
    asked(["taken down", "innocent"])
    erase_answers(Store(tmp_path), ["taken down"])
    assert subjects(Store(tmp_path)).to_list() == ["innocent"]
    assert "INNOCENT" in stored(tmp_path) and "taken down" not in stored(tmp_path).lower()


def test_answers_outlast_a_kill_and_their_files_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "_MOST_SMALL_TABLES", 3)
    monkeypatch.setattr(answers, "_FULL_TABLE", 10)
    store, names = Store(tmp_path), [f"request {number}" for number in range(27)]
    killed = Answers(store)
    for name in names:
        killed.add(name, None, Answer(name.upper(), "stop"))
        killed._next_save = 0
        killed.save()
    expected = {name: (name.upper(), "stop") for name in names}
    assert killed.find(names) == Answers(store).find([*names, "other"]) == expected
    assert len(store.vault.names("answers")) <= 5


def test_answers_of_the_first_store_format_are_kept(asked, chat, tmp_path):
    (tmp_path / "curate").mkdir()
    with closing(sqlite3.connect(tmp_path / "curate/answers.sqlite", isolation_level=None)) as database:
        database.execute("CREATE TABLE answers (digest TEXT PRIMARY KEY, about TEXT, text TEXT, finish TEXT)")
        for prompt, text, finish in ("one", "Hmm.</think>Paid for", "eos"), ("two", "Secret", "stop"):
            database.execute(
                "INSERT INTO answers VALUES (?, ?, ?, ?)", [digest("judge", {}, prompt), prompt, text, finish]
            )
    for _ in range(2):
        migrate(Store(tmp_path), "recipe.yaml")
    assert asked(["one", "two"]).rows() == [("Paid for", "stop"), ("Secret", "stop")] and not chat.prompts
    erase_answers(Store(tmp_path), ["two"])
    assert "Secret" not in stored(tmp_path)


@pytest.mark.parametrize(
    ("prompt", "content", "answer"),
    [
        ("text", "Let me see.\n</think>\n\nDone.", ("Done.", "stop")),
        ("text", "<think>\nLet me see.\n</think>\nDone.", ("Done.", "stop")),
        ("text", "[THINK]Let me see.[/THINK]Done.", ("Done.", "stop")),
        ("text", "<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>Done.", ("Done.", "stop")),
        ("text", [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Done."}], ("Done.", "stop")),
        ("text", "<think>It never ends", ("", "stop")),
        ("R1 writes </think>", "<think>Hm.</think>R1 writes a tag.", ("R1 writes a tag.", "stop")),
        ("R1 writes </think>", "The model R1 writes </think> too.", ("The model R1 writes </think> too.", "rejected")),
    ],
)
def test_reasoning_is_no_part_of_an_answer(asked, chat, prompt, content, answer):
    chat.script = lambda _: chat.completion(content)
    assert asked([prompt]).rows() == [answer]


def test_each_server_s_word_for_a_whole_answer_is_known(asked, chat):
    finishes = {"eos": "stop", "eos_token": "stop", "STOP": "stop", "end_turn": "stop", "stop_sequence": "stop"}
    finishes |= {"length": "length", "model_length": "length", "content_filter": "rejected", "tool_calls": "rejected"}
    chat.script = lambda prompt: chat.completion("text", prompt)
    assert asked(list(finishes))["finish"].to_list() == list(finishes.values())
    with pytest.raises(CurateError, match="broke off with 'abort'"):
        asked(["abort"])


def test_spent_credit_stops_the_run_and_condemns_no_document(asked, chat):
    broke = (400, {"error": {"message": "Your credit balance is too low"}})
    chat.script = lambda prompt: "first" if len(chat.prompts) <= 4 else broke
    with pytest.raises(CurateError, match=r"credit balance.*run again"):
        asked(PROMPTS, concurrency=1)
    chat.script = lambda prompt: (400, {"error": {"message": "E1234"}}) if prompt == PROMPTS[5] else "second"
    assert asked(PROMPTS)["finish"].to_list() == ["stop"] * 5 + ["rejected"] + ["stop"] * 6
    assert asked(PROMPTS[:5])["answer"].to_list() == ["first"] * 4 + ["second"]


def test_a_reasoning_model_gets_the_fields_that_it_takes(asked, chat):
    def reasoning_model(prompt):
        if "max_tokens" in chat.requests[-1]:
            message = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        elif "temperature" in chat.requests[-1]:
            message = "Unsupported value: 'temperature' does not support 0 with this model."
        else:
            return f"within {chat.requests[-1]['max_completion_tokens']}"
        return 400, {"error": {"message": message}}

    chat.script = reasoning_model
    assert set(asked(PROMPTS, parameters={"max_tokens": 9, "temperature": 0}, concurrency=3)["answer"]) == {"within 9"}
    assert len(chat.requests) <= len(PROMPTS) + 2 * 3
    own = LanguageModel(model="o", endpoint={"url": chat.url}, parameters={"max_completion_tokens": 5})
    assert own.request_fields(max_tokens=9) == {"max_completion_tokens": 5}


def test_a_budget_that_reasoning_uses_up_stops_the_run_early(asked, chat):
    chat.script = lambda prompt: chat.completion(None, "length")
    with pytest.raises(CurateError, match=r"raise `parameters\.max_tokens`"):
        asked([f"prompt {number}" for number in range(100)])
    assert len(chat.prompts) < 20


def test_the_default_key_goes_only_to_its_own_service(asked, chat, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    asked(["one"])
    assert KEY not in str(chat.headers) and "org-private" not in str(chat.headers)
    urls = ["https://api.openai.com/v1", "https://eu.api.openai.com/v1", "http://api.openai.com/v1"]
    urls += ["https://api.openai.com.example.org/v1", "https://myapi.openai.com/v1"]
    assert [Endpoint(url=url).variable for url in urls] == ["OPENAI_API_KEY"] * 2 + [None] * 3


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
    answer, finish = asked(["one"], key_variable="OPENAI_API_KEY").row(0)
    assert finish == "rejected" and "too long" in answer and KEY not in answer
    chat.script = str.upper
    assert asked(["one"]).rows() == [("ONE", "stop")]


@pytest.mark.parametrize("status", [200, 401, 404, 500])
def test_the_key_reaches_the_server_and_nothing_else(asked, chat, tmp_path, status):
    chat.script = lambda prompt: (status, {"error": {"message": f"bad key {KEY} or sk-te****cdef"}})
    with pytest.raises(CurateError) as failure:
        asked(["one"], retries=0, key_variable="OPENAI_API_KEY")
    assert {headers["authorization"] for headers in chat.headers} == {f"Bearer {KEY}"}
    assert "cdef" not in "".join(traceback.format_exception(failure.value))
    assert KEY not in stored(tmp_path)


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


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ("About cells.\n**Class:** Life sciences.", "life_sciences"),
        (" shop\n", "shop"),
        ('{"class": "shop"}', "shop"),
        ("Class: shop or life_sciences", None),
        ("Class: shop\nClass: life_sciences", None),
        ("It is no shop.", None),
    ],
)
def test_only_an_unambiguous_class_is_read(answer, name):
    assert read_class(answer, ["life_sciences", "shop"]) == name
