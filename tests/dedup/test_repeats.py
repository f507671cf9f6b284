from collections import Counter

import pytest

ALONE = {"exact": False, "near": False, "scope": "source"}


@pytest.mark.parametrize(("holders", "cut"), [(6, False), (7, True)])
def test_a_line_in_more_than_six_documents_goes(snapshots, kept, holders, cut):
    snapshots([f"Accept cookies\npage {n}" for n in range(holders)], lines=True).run()
    assert kept() == [f"page {n}" if cut else f"Accept cookies\npage {n}" for n in range(holders)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one\nMenu\ntwo", "one\ntwo"),
        ("one\nMenu\n\ntwo", "one\n\ntwo"),
        ("one\n\nMenu\n  two", "one\n\n  two"),
        ("Menu\n\n Menu \r\né\nMenu", "é"),
        ("one\n}\nMenu\n", "one\n}\n"),
        ("one\nmenu", "one\nmenu"),
    ],
)
def test_what_is_left_around_a_cut_line(snapshots, kept, text, expected):
    snapshots(["Menu\n}", text], lines={"max_count": 1, "keep_first": True}).run()
    assert kept() == ["Menu\n}", expected]


def test_normalised_lines_and_paragraphs(snapshots, kept):
    documents = ["Page 1 of 20.\nNext\n\none", "PAGE 12 of 20\nNext\n\ntwo\nNext"]
    snapshots(documents, lines={"max_count": 1, "normalise": True, "unit": "paragraph"}).run()
    assert kept() == ["one", "two\nNext"]


@pytest.mark.parametrize(("max_count", "keep_first"), [(1, True), (3, False), (3, True)])
def test_lines_equal_a_plain_count(snapshots, kept, texts, small_partitions, max_count, keep_first):
    pool = [texts.text(2) for _ in range(600)]
    documents = [[*texts.choices(pool, k=texts.randrange(30)), f"page {n}"] for n in range(100)]
    files = (["\n".join(lines) for lines in documents[n : n + 20]] for n in range(0, 100, 20))
    snapshots(*files, lines={"max_count": max_count, "keep_first": keep_first}, **ALONE).run()

    counts, seen, expected = Counter(line for lines in documents for line in set(lines)), set(), []
    for lines in documents:
        expected.append("\n".join(x for x in lines if counts[x] <= max_count or (keep_first and x not in seen)))
        seen.update(lines)
    assert kept() == expected


def test_passages_equal_brute_force(snapshots, kept, texts, small_partitions):
    documents = []
    for number in range(40):
        words = texts.words(texts.randrange(30))
        for earlier in texts.choices(documents, k=3) if documents else []:
            words += earlier[(start := texts.randrange(len(earlier))) : start + texts.randrange(30)]
            words += texts.words(texts.randrange(2))
        documents.append([*words, f"end{number}"])
    files = ([" ".join(words) for words in documents[n : n + 10]] for n in range(0, 40, 10))
    snapshots(*files, passages={"min_tokens": 8}, **ALONE).run()

    earlier, expected = "", []
    for words in documents:
        starts = [n for n in range(len(words) - 7) if f" {' '.join(words[n : n + 8])} " in earlier]
        expected.append([word for n, word in enumerate(words) if not any(0 <= n - start < 8 for start in starts)])
        earlier += f" {' '.join(words)} |"
    assert [text.split() for text in kept()] == expected != documents


@pytest.mark.parametrize(("length", "cut"), [(49, False), (50, True)])
def test_a_passage_of_fifty_words_goes_with_its_full_stop(snapshots, kept, texts, length, cut):
    passage = texts.text(length)
    documents = [f"{passage} é", f"Première. {passage}. è"]
    snapshots(documents, passages=True, **ALONE).run()
    assert kept() == [documents[0], "Première. è" if cut else documents[1]]


def test_a_passage_never_spans_two_documents(snapshots, kept, texts):
    one, other = texts.text(30), texts.text(30)
    snapshots([one, other, f"{one} {other}"], passages=True, **ALONE).run()
    assert kept() == [one, other, f"{one} {other}"]


def test_a_passage_in_a_script_without_spaces(snapshots, kept, texts):
    passage = "".join(texts.choices("的一是不了人我在有他", k=60))
    snapshots([f"甲{passage}乙", f"丙{passage}丁"], passages=True, **ALONE).run()
    assert kept()[1] == "丙丁"


def test_a_text_cut_below_the_length_rule_is_dropped(bench, texts):
    passage = texts.text(220)
    documents = [passage, f"{passage} {texts.text(20)}"]
    bench.source(documents, dedup={"passages": True, **ALONE}, rules={"min_words": 200}).run()
    assert bench.verdicts() == [None, "dedup:too_short_after_edits"]
    assert bench.sql("SELECT round(repeated_passage_share, 1) FROM signals ORDER BY key") == [
        (0,),
        (pytest.approx(0.9),),
    ]


@pytest.mark.parametrize(("before_language", "survivors"), [(False, 0), (True, 2)])
def test_lines_can_go_before_language_id(bench, before_language, survivors):
    menu = "Please accept the cookies on this website, and read all of the terms before you continue shopping. " * 9
    documents = [
        f"{menu}\nDer {who} geht heute mit seinen Freunden in die Stadt und kauft dort ein."
        for who in ("Mann", "Junge")
    ]
    lines = {"max_count": 1, "before_language": before_language}
    bench.source(
        [*documents, "Das ist ein ganz anderer Satz über das Wetter."],
        dedup={"lines": lines, **ALONE},
        language={"keep": ["de"]},
    ).run()
    assert len(bench.corpus()) == survivors + 1


def test_passages_against_another_source(bench, kept, texts):
    passage = texts.text(60)
    bench.write("wiki.jsonl", [passage])
    bench.write("web.jsonl", [f"Quoted: {passage}"])
    web = {"path": "web.jsonl", "preset": "none", "dedup": {"passages": True, "against": ["wiki"], **ALONE}}
    bench.recipe(sources={"web": web, "wiki": {"path": "wiki.jsonl", "preset": "none"}}).run()
    assert kept() == ["Quoted: ", passage]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ({"keep_first": True}, ["la\n}\nMenu\n}\nend", "MENU\ntwo"]),
        ({"keep_first": True, "ignore_case": True}, ["la\n}\nMenu\n}\nend", "two"]),
        ({"ignore_case": True}, ["la\n}\n}\nend", "two"]),
    ],
)
def test_a_line_that_a_document_repeats_can_go_too(snapshots, kept, lines, expected):
    documents = ["la\nla\n}\nMenu\n}\nMenu\nend", "MENU\ntwo\ntwo"]
    snapshots(documents, lines={"max_count": 1, "within_documents": True, **lines}).run()
    assert kept() == expected


def test_passages_can_have_a_scope_of_their_own(snapshots, kept, texts):
    passage = texts.text(60)
    snapshots([f"a {passage}", f"b {passage}"], [f"c {passage}"], passages={"scope": "snapshot"}, **ALONE).run()
    assert kept() == [f"a {passage}", "b ", f"c {passage}"]
