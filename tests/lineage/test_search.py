import json
import random
import re

import pytest

from curation_assets import CurateError
from curation_assets.lineage import search, word_index
from tests.prose import prose


def ids(found):
    return [match.id for match in found.matches]


@pytest.mark.parametrize("seed", range(2))
def test_counts_are_those_of_a_scan(bench, seed, monkeypatch):
    monkeypatch.setattr(word_index, "_BYTES_A_PIECE", 500)
    monkeypatch.setattr(word_index, "_ROWS_A_GROUP", 50)
    chance, words = random.Random(seed), ["Red", "red", "café", "CAFÉ", "x1", "blue", "b"]
    gaps = [" ", " ", ", ", "\n", "-", "_", "’", " ❤️"]
    texts = [
        "".join(chance.choice(words) + chance.choice(gaps) for _ in range(chance.randint(1, 9))) for _ in range(150)
    ]
    bench.source(texts, rules={"min_words": 4}, transforms={"cut": {"pattern": "blue"}}).run()
    corpus = bench.corpus()
    dropped = [text for (text,) in bench.sql("SELECT text FROM documents ANTI JOIN corpus USING (key)")]
    for _ in range(12):
        phrase = chance.choices(words, k=chance.randint(1, 3))
        for among, scanned in ("kept", corpus), ("dropped", dropped), ("all", corpus + dropped):
            spelt = (" ".join(re.findall(r"[^\W_]+", text.lower())) for text in scanned)
            expected = sum(f" {' '.join(phrase).lower()} " in f" {text} " for text in spelt)
            found = bench.project().search(" ".join(phrase), among, 2)
            assert found.count == expected, (phrase, among)
            assert all(match.span for match in found.matches)


def test_a_phrase_without_spaces_and_an_excerpt(bench):
    bench.source(["他们今天去北京大学上课。", f"{prose(0)} Going to \x1b[31mNew\nYork! {prose(1)}"]).run()
    [match] = bench.project().search("北京大学").matches
    assert match.excerpt[slice(*match.span)] == "北京大学"
    printed = bench.cli("search", "going", "TO").stdout
    assert "Going to \\x1b[31mNew York!" in printed
    assert "1 kept document holds the phrase." in printed
    assert "this finds 'c'" in bench.cli("search", "C++").stderr
    assert bench.cli("search", "?!").exit_code == 2


def test_the_index_grows_by_segments_of_bounded_size(bench, monkeypatch):
    monkeypatch.setattr(search, "_TOKENS_A_SEGMENT", 100)
    for number in range(3):
        bench.write(f"{number}/web.jsonl", [f"Red apples {prose(number)}", f"Red pears {prose(number)}"])
    bench.recipe(sources={"web": {"path": "{snapshot}/web.jsonl", "preset": "none"}}).run()
    assert bench.project().search("red apples").count == 3
    assert len(list(bench.project().store.home.rglob("*.segment"))) == 3


def test_texts_without_words_and_phrases_across_two_texts_match_nothing(bench):
    bench.write("web.jsonl", '{"text": "one two"}\n{"text": "?!"}\n{"text": "three"}\nno JSON\n')
    bench.recipe(sources={"web": {"path": "web.jsonl", "preset": "none", "allow": {"bad_records": 1}}}).run()
    asked = [("one two", "kept"), ("two three", "kept"), ("three one two", "all"), ("json", "dropped")]
    assert [bench.project().search(*each).count for each in asked] == [1, 0, 0, 0]


def test_masked_data_is_not_found_in_the_corpus_nor_shown_among_the_dropped(bench):
    texts = [f"{prose(0)} Write to anna@post.org today.", "Write to berta@post.org today."]
    bench.source(texts, pii=True, rules={"min_words": 20}).run()
    assert bench.project().search("anna").count == 0
    answer = json.loads(bench.cli("search", "write to", "--all", "--json").stdout)
    assert answer["count"] == 2
    assert "post.org" not in str(answer["matches"])
    assert "post.org" not in bench.cli("show", "--all").stdout


def test_a_new_version_indexes_only_its_new_texts_and_gc_frees_the_index(bench, monkeypatch):
    texts, indexed = [f"apple {'pear ' * n}" for n in range(6)], []
    monkeypatch.setattr("logging.Logger.info", lambda self, text, *values: indexed.extend(values))
    for words in (5, 3, 4):
        bench.source(texts, rules={"min_words": words}).run()
        assert bench.project().search("apple").count == 7 - words
    assert indexed == ["2", "2"]
    folder = bench.project().store.home / "search"
    assert any(name.startswith("search/") for name in bench.project().gc(True).files)
    assert not folder.exists()
    assert bench.project().search("apple").count == 3


def test_nothing_that_is_taken_down_is_shown_anywhere(bench, no_processes):
    secret = f"Zebras {prose(0)}"
    documents = [{"id": "first", "text": secret}, {"id": "copy", "text": secret}, {"id": "other", "text": prose(1)}]
    documents.append({"id": "dropped", "text": "Zebras are dropped early here."})
    bench.source(documents, rules={"min_words": 20}, dedup=True).run()
    project = bench.project()
    assert project.search("zebras", "all").count == 3
    project.takedown(ids=["first", "dropped"])

    assert project.search("zebras", "all").count == 0
    assert [document.id for document in project.show(among="all", count=9)] == ["other"]
    assert bench.cli("report", "--out", bench.path / "report.html").exit_code == 0
    told = [project.explain(name) for name in ("first", "copy", "dropped")]
    shown = [(bench.path / "report.html").read_text(), project.whatif("sources.web.rules.min_words=1,999"), told]
    assert "Zebras" not in json.dumps(shown, default=vars)
    project.purge(True)
    assert not [path for path in project.store.home.rglob("*") if path.is_file() and b"zebras" in path.read_bytes()]


def test_show_prints_whole_documents_by_any_condition(bench):
    documents = [{"id": f"d{n}", "text": prose(n, 1 + 20 * n), "stars": n} for n in range(4)]
    bench.source(documents, rules={"min_words": 30}).run()
    project = bench.project()
    assert {document.id for document in project.show(count=9)} == {"d1", "d2", "d3"}
    assert project.show(count=2, seed=1) == project.show(count=2, seed=1)
    for where in ("reason = 'min_words'", "words < 30 AND NOT kept", "stars = 0 AND length(text) > 1"):
        assert [document.id for document in project.show(where)] == ["d0"]
    assert prose(3, 61) in bench.cli("show", "--where", "id = 'd3'").stdout
    with pytest.raises(CurateError, match="strs"):
        project.show("strs = 1")


def test_explain_finds_a_file_by_its_path_and_suggests_near_names(bench):
    bench.write("notes/2024/march.txt", "A note.")
    bench.recipe(sources={"notes": {"path": "notes", "preset": "none"}}).run()
    for name in ("notes/2024/march.txt", "march.txt", str(bench.path / "notes/2024/march.txt")):
        assert [story["file"] for story in bench.project().explain(name)] == ["2024/march.txt"]
    with pytest.raises(CurateError, match=r"did you mean '2024/march\.txt'"):
        bench.project().explain("2024/mrach.txt")


def test_diff_tells_a_new_block_in_one_line(bench):
    first = bench.source([prose(0)]).run().version
    bench.source([prose(0)], dedup=True, rules={"min_words": 3}).run()
    assert sorted(bench.project().diff(first.id).recipe) == ["sources.web.dedup: added", "sources.web.rules: added"]
