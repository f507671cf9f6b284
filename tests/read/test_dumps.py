import bz2
import re

import pytest

from curation_assets.io.examples import read_texts
from curation_assets.io.readers.reader import in_memory
from curation_assets.io.readers.xml import xml_records
from curation_assets.io.records import DamagedFile, OtherRecord
from curation_assets.io.wikitext import Wiki

TABLE = """{| class="wikitable"
|+ Doses
! rowspan="2" | Drug !! colspan="2" | Dose
|-
! Adult !! Child
|-
| [[Aspirin|ASA]] || style="color: red" | 500 || {{no}}
|}"""


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            "'''A''' ''[[b]]s'' of [[c|d]] at [http://e.org f].<ref name=g>h</ref><ref name=g/><!-- i -->",
            "A bs of d at f.",
        ),
        (
            "[[File:a.png|thumb|The [[b]] [http://c d]]]One[[Category:E|f]][[de:Eins]] [[Star Trek: Two]]",
            "One Star Trek: Two",
        ),
        ("It landed in 1969 ({{age|1969|07|20}} years ago).", "It landed in 1969."),
        (
            "It is {{convert|5|to|7|km2|sqmi|1}}, {{convert|6|ft|2|in|m}} and {{cvt|3|C|0}}.",
            "It is 5 to 7 km², 6 ft 2 in and 3 °C.",
        ),
        (
            "{{val|6.02|e=23|u=g}}, 1{{frac|1|2}}, {{frac|2|1|4}} and 10<sup>5</sup>",
            "6.02×10^{23} g, 1 1/2, 2 1/4 and 10^5",
        ),
        (
            "Born {{birth date and age|1879|3|14|df=y}} with {{formatnum:1234}} of {{Zahl|3|kg}}",
            "Born 14 March 1879 with 1234 of 3 kg",
        ),
        ("Rome ({{IPAc-en|r|oU|m}}; {{lang|it|Roma}}){{citation needed|date=May}}{{sfn|A|2001}}", "Rome (Roma)"),
        (
            "So <math>\\frac{{a}}{b} < |c|</math> if x <y and <nowiki>[[z]]</nowiki>",
            "So $\\frac{{a}}{b} < |c|$ if x <y and [[z]]",
        ),
        ('<syntaxhighlight lang="c">\nif (a)\n  b[[0]];\n</syntaxhighlight>', "```c\nif (a)\n  b[[0]];\n```"),
        ("A\n== B ==\n* c\n*# d\n* e\n== F ==\n{{reflist}}\n== See also ==\n* [[G]]", "A\n\n## B\n\n- c\n  1. d\n- e"),
        (TABLE, "Doses\n\nDrug | Dose | Dose\nDrug | Adult | Child\nASA | 500 | No"),
        (
            "{{Infobox town\n| image = a.jpg\n| population_total = 1,200\n}}{{Banner|x}}\nA town.",
            "A town.\n\nPopulation total: 1,200",
        ),
        ("An {{unclosed [[link and ]] a }} stray }} one", "An stray one"),
    ],
)
def test_wikitext(source, text):
    assert Wiki({}).markdown(source) == text


def test_a_wikipedia_dump_gives_its_articles(read, files):
    pages = (
        ("Ebbe &amp; Flut", 0, "Old", "New[[Kategorie:Meer]]"),
        ("Tide", 0, "#REDIRECT [[Ebbe]]"),
        ("Talk:Tide", 1, "Hm"),
    )
    for name, pack in (("dewiki.xml", bytes), ("dewiki1.xml-p1p9.bz2", bz2.compress)):
        article, *others = read(name, pack(files.wiki(*pages)))
        assert (article.id, article.content) == ("1", "# Ebbe & Flut\n\nNew")
        assert (article.url, article.fields["licence"]) == (
            "https://de.wikipedia.org/wiki/Ebbe_%26_Flut",
            "CC-BY-SA-4.0",
        )
        assert others == [OtherRecord("redirect"), OtherRecord("other_page")]
    with pytest.raises(DamagedFile, match="truncated"):
        read("cut.xml", files.wiki(*pages)[:-12])


def test_no_markup_is_left_in_real_articles(shared):
    texts = list(read_texts(shared / "dumps" / "enwiki*"))
    prose = re.sub(r"(?s)```.*?```|\$[^$\n]*\\[^$\n]*\$", "", "\n".join(texts))
    assert len(texts) == 111
    assert not re.findall(r"\{\{|\[\[|\]\]|'''|\{\||\|\}|</?[a-z]+[>/]|&[a-z]+;|\n==|thumb\||Category:|colspan", prose)


def test_a_question_is_followed_by_its_answers_by_score(bench, files):
    question = {"Id": 7, "PostTypeId": 1, "Title": "a < b?", "Body": "<p>Is $a_1$ *less*?</p>", "Tags": "<c++><maths>"}
    posts = [
        {"Id": 6, "PostTypeId": 2, "ParentId": 7, "Score": -1, "Body": "No.", "CreationDate": "2012-01-01"},
        question | {"ContentLicense": "CC BY-SA 4.0"},
        {"Id": 8, "PostTypeId": 1, "Title": "Alone", "Body": "Hm ESCAPE", "Tags": "|one|", "CreationDate": "2010"},
        {"Id": 9, "PostTypeId": 5, "Body": "A tag's page"},
        {
            "Id": 10,
            "PostTypeId": 2,
            "ParentId": 7,
            "Score": 10,
            "Body": "<pre><code>a\n  b\n</code></pre>",
            "CreationDate": "2020",
        },
    ]
    dump = files.posts(*posts).replace(b"a\n  b\n", b"a&#xA;  b&#xA;").replace(b"ESCAPE", b"&#x1B;")
    bench.write("in/cs.stackexchange.com/Posts.xml", dump)
    bench.write("in/cs.stackexchange.com/Users.xml", files.posts({"Id": 1}).replace(b"posts", b"users"))
    bench.write("in/cs.stackexchange.com/readme.txt", "About the dump")
    bench.recipe(sources={"web": {"path": "in", "preset": "none"}}).run()
    assert bench.corpus() == [
        "# a < b?\n\nIs $a_1$ *less*?\n\n## Answer\n\n```\na\n  b\n```\n\n## Answer\n\nNo.",
        "# Alone\n\nHm",
    ]
    assert bench.sql("SELECT url, tags, licence FROM corpus ORDER BY key") == [
        ("https://cs.stackexchange.com/questions/7", ["c++", "maths"], "CC-BY-SA-3.0 AND CC-BY-SA-4.0"),
        ("https://cs.stackexchange.com/questions/8", ["one"], "CC-BY-SA-2.5"),
    ]


def test_entities_are_refused():
    with pytest.raises(DamagedFile, match="entities"):
        list(xml_records(in_memory(b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), []))
