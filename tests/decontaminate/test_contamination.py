import html
import json
import re
import textwrap
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import polars as pl
import pytest

from curation_assets.engine.asset import Node
from curation_assets.engine.checks import InvariantError
from curation_assets.engine.parts import Part
from curation_assets.engine.rules import Rule
from curation_assets.resources.errors import CurateError
from curation_assets.stages.decontaminate import index, leaks, scanning, stage
from curation_assets.stages.read import tasks

QUESTION = (
    "Mira's ferry carries 1,200 passengers across the strait every morning, and she says "
    '"half of them return" before noon. How many passengers stay on the island?'
)
CAUGHT = "decontaminate:overlaps_quiz"
NO_SIGNALS = pl.DataFrame(schema={"key": pl.Int64, **leaks.SIGNALS})


def run(bench, items, documents, source=None, **settings):
    bench.write("quiz.jsonl", [{"question": item} if isinstance(item, str) else item for item in items])
    recipe = {"decontaminate": {"benchmarks": {"quiz": "quiz.jsonl"}} | settings}
    return bench.source(documents, recipe, **source or {}).run()


def test_an_item_is_caught_however_the_web_words_it(bench, prose):
    forms = [
        QUESTION.lower(),
        QUESTION.upper(),
        textwrap.fill(QUESTION, 23, initial_indent="> ", subsequent_indent="> "),
        QUESTION.replace("'", "’").replace('"', "“").replace(" ", "\xa0"),
        QUESTION.replace("'", "&#39;").replace("every", "<b>every</b>").replace('"', "&quot;").replace("1,2", "12"),
    ]
    run(bench, [prose(20), QUESTION], [*(f"{prose(50)}\n{form}\n{prose(50)}" for form in forms), prose(100)])
    assert bench.verdicts() == [CAUGHT] * 5 + [None]
    signals = bench.sql(
        "SELECT DISTINCT benchmark, benchmark_item, benchmark_overlap FROM signals WHERE benchmark > ''"
    )
    assert signals == [("quiz", "quiz.jsonl item 2", 1.0)]


def test_one_changed_word_does_not_hide_a_short_item(bench):
    item = "Which of the island's well-known ferries sails furthest, if it's 3.5 hours each_way in winter?"
    code = 'def mean(values):\n    """Add the values\n    and divide them\n    by their count,\n    or give zero."""'
    forms = [
        re.sub(r"[^\w\s]", "", item),
        re.sub(r"[^a-zA-Z0-9\s]", "", item),
        item.replace("'", ""),
        item.replace("-", "-\n").replace("furthest", "fur-\nthest"),
        item.replace("sails", '<span class="mark">sails</span>'),
        item.replace("sails", "[sails](https://example.org/wiki/Sail)"),
        item.replace("'", "&amp;#39;"),
        item.replace("'", "’").encode().decode("cp1252"),
        json.dumps(item.replace("'", "’")),
        json.dumps(code),
        "".join(f"\n{number} {line}" for number, line in enumerate(code.split("\n"), 8)),
    ]
    run(bench, [item, code], forms)
    assert bench.verdicts() == [CAUGHT] * len(forms)
    assert bench.sql("SELECT DISTINCT benchmark_overlap FROM signals") == [(1,)]


@pytest.mark.parametrize(
    ("mode", "verdicts"), [("gpt3", [None, CAUGHT, None, CAUGHT]), ("llama3", [None, None, CAUGHT, CAUGHT])]
)
def test_modes(bench, prose, mode, verdicts):
    words = prose(40).split()
    in_pieces = [word if place % 10 else "other" for place, word in enumerate(words)]
    run(bench, [" ".join(words)], map(" ".join, (words[:12], words[5:18], in_pieces, words)), mode=mode)
    assert bench.verdicts() == verdicts


def test_short_items_match_whole_and_shorter_ones_are_counted(bench, prose):
    short = "Which moon of Saturn has lakes of methane?"
    options = {"question": "Name the odd one.", "choices": ["red fox", "grey wolf", "brown trout"], "answer": 2}
    documents = [
        f"{prose(30)} {short} {prose(30)}",
        f"{prose(30)} Which moon of Saturn has lakes of {prose(30)}",
        f"{prose(30)} Name the odd one.\nOptions: (a) grey wolf (b) brown trout (c) red fox",
        f"Name the odd one. {prose(100)} red fox, grey wolf, brown trout",
        "Why is snow white?",
    ]
    result = run(bench, [f"Question: {short}", options, "Why is snow white?", prose(20)], documents)
    assert bench.verdicts() == [CAUGHT, None, CAUGHT, None, None]
    lists = result.results[Node("benchmark_items")].artifact
    counts = {"items": 4, "clean": 1, "contaminated": 2, "skipped": 1, "documents": 2}
    assert json.loads(bench.cli("contamination", "--json").stdout)["benchmarks"] == {"quiz": counts}
    contaminated = [json.loads(line) for line in (lists.folder / "quiz.contaminated.jsonl").read_text().splitlines()]
    assert contaminated[1] == options | {"contamination": {"item": "quiz.jsonl item 2", "documents": 1, "overlap": 1}}
    assert "snow" in (lists.folder / "quiz.skipped.jsonl").read_text()
    assert lists.manifest.checks["no_overlap_left"].passed


@pytest.mark.parametrize("count", [4, 30])
def test_an_instruction_that_items_share_condemns_nothing(bench, prose, count):
    instruction = prose(30)
    items = [f"{instruction} {prose(size)}" for size in [3, *[15] * count]]
    run(bench, items, [instruction, f"{instruction} {items[1].split()[30]} {prose(9)}", items[0], items[2]])
    assert bench.verdicts() == [None, None, CAUGHT, CAUGHT]


def test_a_common_phrase_is_spared_but_a_much_copied_item_is_not(bench, prose):
    saying, rare = prose(16), prose(16)
    items = [f"{saying} {prose(16)}", f"{rare} {prose(16)}"]
    run(bench, items, [f"{prose(20)} {text}" for text in [saying] * 12 + [items[0]] * 12 + [items[1]] * 12 + [rare]])
    assert bench.verdicts() == [None] * 12 + [CAUGHT] * 25


def test_counting_loops_and_cited_addresses_prove_nothing(bench, prose):
    numbers, address = ", ".join(map(str, range(20))), "https://example.org/" + prose(14).replace(" ", "-")
    loops = "for i in range(len(a)):\n  for j in range(i + 1, len(a)):"
    run(
        bench, [{"prompt": prose(20), "test": numbers, "solution": loops, "source": address}], [numbers, loops, address]
    )
    assert bench.verdicts() == [None] * 3


def test_scripts_without_spaces(bench):
    item = "一艘渡轮每天早上运送一千二百名乘客穿过海峡，其中一半在中午之前返回。岛上还剩多少名乘客？"
    run(
        bench, [item], [f"今天的练习题如下{item}请写出过程", "今天早上的天气很好，我们决定坐渡轮去岛上看看那里的灯塔。"]
    )
    assert bench.verdicts() == [CAUGHT, None]


@pytest.mark.parametrize(
    "item",
    [
        "小明有十四盘面包，每盘十二个，中午前卖得只剩九个，请问他一共卖了多少个𠮷字面包？",
        "Пекарь заполнил четырнадцать противней по двенадцать булочек и до полудня продал все, кроме девяти. Сколько?",
        "Un boulanger a préparé quatorze plateaux de douze petits pains et a déjà écoulé tout sauf neuf. Combien ?",
    ],
)
def test_escapes_and_invisible_characters_hide_nothing(bench, prose, item):
    forms = [
        json.dumps(item),
        json.dumps(json.dumps(f"<p>{item}</p>".replace(" ", "\n"))).replace("<", "\\u003c").replace("\\\\n", " "),
        ascii(item),
        repr(item.encode()),
        quote(item),
        item.encode("ascii", "xmlcharrefreplace").decode(),
        html.escape(item.encode("ascii", "xmlcharrefreplace").decode()),
        "".join(f"&{name};" if (name := html.entities.codepoint2name.get(ord(c))) else f"&#x{ord(c):x};" for c in item),
        *(invisible.join(item) for invisible in "\u200b\u200c\u200d\u2060\ufeff\u00ad\u034f\u3164"),
    ]
    run(bench, [item], [f"{prose(20)} {form} {prose(20)}" for form in forms])
    assert bench.sql("SELECT benchmark_overlap FROM signals ORDER BY key") == [(1,)] * len(forms)


def test_an_item_that_its_own_file_escapes_twice_is_found(bench):
    item = "Un boulanger a préparé quatorze plateaux de douze petits pains et a déjà écoulé tout sauf neuf."
    run(bench, [json.dumps(item), "\\ud800 &nosuch; %zz \\U000fffff"], [item])
    assert bench.verdicts() == [CAUGHT]


def test_a_run_of_characters_must_say_as_much_as_a_run_of_words(bench, prose):
    long = (
        "根据中华人民共和国国务院发布的最新统计数据，一艘渡轮每天早上运送一千二百名乘客穿过海峡，岛上还剩多少名乘客？"
    )
    short, english = "土星的哪一颗卫星表面有液态甲烷湖泊", prose(20)
    documents = [long[:21], long[:23], short[:14], short, " ".join(english.split()[:13]), "为什么雪花是白色的呢"]
    run(bench, [long, short, english, documents[-1]], [f"新闻：{text}。其他" for text in documents])
    assert bench.verdicts() == [None, CAUGHT, None, CAUGHT, CAUGHT, None]


def test_chunks_do_not_change_an_index(prose, monkeypatch):
    instruction = prose(15)
    texts = [text for n in range(30) for text in (f"{instruction} it's {prose(n)}", "none of the above", prose(n))]
    fields = pl.DataFrame({"item": [n // 3 for n in range(90)], "text": texts, "question": [True, False, False] * 30})
    whole = index.build_index(fields.cast({"item": pl.UInt32}), 13, 8, 10)
    monkeypatch.setattr(index, "_CHUNK_BYTES", 2_000)
    assert len(index._chunks(fields)) > 3
    chunked = index.build_index(fields.cast({"item": pl.UInt32}), 13, 8, 10)
    assert sorted(whole.ngrams.rows()) == sorted(chunked.ngrams.rows())
    assert whole.sizes.equals(chunked.sizes) and len(whole.ngrams) > 500


def test_both_the_extracted_and_the_final_text_are_scanned(bench, prose):
    before, after = prose(7), prose(7)
    items = [f"{before} ann@example.org {after}", f"{after} email {before}"]
    run(bench, items, [items[0], f"{after} bob@example.net {before}"], {"pii": True})
    assert bench.verdicts() == [CAUGHT, CAUGHT]


def test_report_only_flags(bench, prose):
    run(bench, [QUESTION], [QUESTION, prose(30)], action="report")
    assert bench.verdicts() == [None, None]
    assert bench.sql("SELECT benchmark FROM signals ORDER BY key") == [("quiz",), (None,)]


def test_a_document_is_scanned_once_for_each_benchmark(bench, prose, monkeypatch):
    other = prose(20)
    bench.write("other.jsonl", [{"question": other}])
    documents = [{"text": text, "year": year} for year, text in enumerate([QUESTION, other, prose(20), QUESTION])]
    run(bench, [QUESTION], documents, {"drop_if": {"late": "year > 2"}})

    scanned, overlaps = [], scanning.overlaps

    def counting(texts, *arguments):
        scanned.append(len(texts.words.offsets) - 1)
        return overlaps(texts, *arguments)

    monkeypatch.setattr(scanning, "overlaps", counting)
    added = "decontaminate.benchmarks.other=other.jsonl"
    assert "benchmark_index/quiz" in bench.run("web/contamination", set=[added]).reused
    assert scanned == [3]
    bench.run("web/contamination", set=[added, "sources.web.drop_if.late=year > 3"])
    assert scanned == [3, 1, 1]
    assert "web/benchmark_overlaps" in bench.run(set=["decontaminate.min_overlap=0.9"]).reused


@pytest.mark.parametrize("fault", ["overlap", "verdict"])
def test_an_item_that_got_through_fails_the_run(bench, monkeypatch, fault):
    if fault == "overlap":
        monkeypatch.setattr(leaks, "_leaks", lambda overlaps, *_: [Part.of(bench.project().store, NO_SIGNALS)])
    else:
        monkeypatch.setattr(stage, "Rule", lambda when, *rest: Rule("false", *rest))
    with pytest.raises(InvariantError, match="1 kept documents hold a benchmark item"):
        run(bench, [QUESTION], [QUESTION if fault == "overlap" else " ".join(QUESTION.split()[:15])])


def test_a_phrase_is_common_across_parts(bench, prose, pool, monkeypatch):
    monkeypatch.setattr(tasks, "SMALL_FILE_BYTES", 0)
    saying, rare = prose(16), prose(16)
    for number in range(4):
        bench.write(f"crawl/{number}.jsonl", [f"{prose(9)} {saying}" for _ in range(3)] + [rare, prose(20)])
    bench.write("quiz.jsonl", [{"question": f"{phrase} {prose(16)}"} for phrase in (saying, rare)])
    web = {"path": "crawl", "preset": "none"}
    result = bench.recipe(sources={"web": web}, decontaminate={"benchmarks": {"quiz": "quiz.jsonl"}}).run(workers=pool)
    assert len(result.results[Node("web/contamination", "all")].artifact.parts) == 4
    assert bench.verdicts() == [None, None, None, CAUGHT, None] * 4
    counts = result.results[Node("benchmark_items")].artifact.stats["benchmarks"]["quiz"]
    assert counts == {"items": 2, "clean": 1, "contaminated": 1, "skipped": 0, "documents": 4}


@pytest.mark.parametrize(("items", "message"), [([], "has no items"), (["Too short?"], "none of the 1 items")])
def test_a_benchmark_in_which_nothing_can_be_found_is_an_error(bench, items, message):
    with pytest.raises(CurateError, match=message):
        run(bench, items, [QUESTION])


def test_a_benchmark_on_a_server(bench, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = bench.write("served/quiz.jsonl", [{"question": QUESTION}]).parent
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        run(bench, [], [QUESTION], benchmarks={"quiz": f"http://127.0.0.1:{server.server_port}/quiz.jsonl"})
        assert bench.run().computed == []
        server.shutdown()
    assert bench.verdicts() == [CAUGHT]


def test_a_credential_in_a_path_is_refused(bench):
    with pytest.raises(CurateError, match="put the credential in the environment"):
        run(bench, [], [QUESTION], benchmarks={"quiz": "http://ann:hunter2@127.0.0.1/quiz.jsonl"})


def test_a_solution_is_found_with_or_without_its_notes_for_a_calculator(bench, prose):
    steps = "The garden measures 18*12={}216 square feet, and seeds cost 216*2=${}432 before the tax is added."
    bench.write("sums.jsonl", [{"question": prose(20), "answer": steps.format("<<18*12=216>>", "<<216*2=432>>")}])
    recipe = {"decontaminate": {"benchmarks": {"sums": "sums.jsonl"}}}
    bench.source([steps.format("", ""), steps.format("«18*12=216»", "«216*2=432»"), prose(50)], recipe).run()
    assert bench.verdicts() == ["decontaminate:overlaps_sums"] * 2 + [None]
