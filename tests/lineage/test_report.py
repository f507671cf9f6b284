import re

from lxml import html

from tests.prose import prose

SCRIPT = "<script>alert(1)</script> <img src=x onerror=alert(2)>"


def test_the_report_tells_the_corpus_and_keeps_crawled_text_as_text(bench):
    rude = "Stupid rotten idiots spoil everything, and stupid rotten idiots know it."
    documents = [{"url": f"https://site{n % 2}.example/{n}", "text": prose(n)} for n in range(8)]
    documents += [{"url": "https://site0.example/copy", "text": prose(0)}] * 2
    documents.append(
        {"url": 'https://<b>.example/"><i>?to=eve@mail.example.org', "text": f"{SCRIPT} eve@mail.example.org"}
    )
    documents.append(
        {"text": "\n".join(f"{rude} {prose(n, 1)}" for n in range(2)) + " Ask the Muslim and gay writers."}
    )
    bench.write("rude.jsonl", [f"{rude} {prose(n, 1)}" for n in range(150)])
    bench.write("polite.jsonl", [prose(n, 2) for n in range(150)])
    bench.write("quiz.jsonl", [{"question": prose(3, 2)}])
    recipe = {
        "classifiers": {"rude": {"kind": "fasttext", "positives": "rude.jsonl", "negatives": "polite.jsonl"}},
        "decontaminate": {"benchmarks": {"quiz": "quiz.jsonl"}},
        "tokenizer": "bytes",
        "shards": True,
    }
    bench.source(
        documents, recipe, language=True, rules={"min_words": 30}, dedup=True, toxicity={"classifier": "rude"}
    ).run()
    assert bench.cli("report", "--out", bench.path / "report.html").exit_code == 0

    source = (bench.path / "report.html").read_text()
    page = html.fromstring(source)
    rows = [[cell.text_content().strip() for cell in row] for row in page.iter("tr")]
    assert not page.xpath(
        "//script | //img | //link | //b[not(parent::header or parent::span)] | //*[@onerror or @src]"
    )
    assert not re.search(r"eve@mail", source)
    assert f"{SCRIPT} <EMAIL>" in page.text_content()
    drops = {drop[0][0].text.strip(): " ".join(drop.text_content().split()) for drop in page.find_class("drop")}
    assert "2 docs" in drops["exact_duplicate"]
    assert "↳ stays https://site0.example/0" in drops["exact_duplicate"]
    assert ["site0.example", "66.7%"] in [row[::3] for row in rows]
    assert ["mentioned", "1", "1", "100.0%"] in rows
    assert ["quiz", "1", "0", "1", "0", "1"] in rows
    assert "The largest clusters: 3 documents" in source


def test_a_rule_is_told_with_its_meaning_its_counts_and_both_sides(bench):
    repeated = "\n".join([prose(1, 2), *["Click here now."] * 9])
    texts = [
        prose(0),
        repeated,
        "This paragraph is in English, and it comes again.\n\n" * 3,
        "Das ist ein ganz gewöhnlicher Satz in deutscher Sprache, und noch einer.",
    ]
    rules = {"max_duplicate_paragraphs": 0.5, "max_duplicate_lines": 0.3, "min_words": 10}
    bench.source(texts, rules=rules, language={"keep": ["en"]}).run()
    bench.cli("report", "--out", bench.path / "report.html")
    page = html.parse(bench.path / "report.html").getroot()
    drops = {drop[0][0].text.strip(): " ".join(drop.text_content().split()) for drop in page.find_class("drop")}
    told = drops["max_duplicate_lines"]
    assert "duplicate_lines is over 0.3" in told
    assert "2 documents fail it. An earlier rule drops 1 of them first" in told
    assert re.search(r"Just dropped duplicate_lines 0\.\d+ .*9× Click here now\..*Just kept duplicate_lines 0 ", told)
    assert "language de" in drops["other_language"]
    assert "0.3" in [limit.text_content() for limit in page.find_class("limit")]


def test_a_corpus_with_nothing_left_has_a_report(bench):
    bench.source(["short"], preset="web").run()
    bench.cli("report", "--out", bench.path / "report.html")
    page = html.parse(bench.path / "report.html").getroot()
    assert "0 documents" in page.text_content()
    assert "keep_rate_in_bounds" in page.xpath("//details[summary[@class='failed']]")[0].text_content()
