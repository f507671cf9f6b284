"""StackExchange's dumps. A document is a question of `Posts.xml`, followed by its answers from the best down."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby

from curation_assets.io.markup import markdown_of
from curation_assets.io.readers.reader import READERS, Input, Reader
from curation_assets.io.readers.xml import PROLOGUE, XmlRecord, xml_records
from curation_assets.io.records import (
    MAX_RECORD_BYTES,
    BadRecord,
    DamagedFile,
    Document,
    OtherRecord,
    Record,
    too_large,
)

_TABLES = rb"<(?:posts|badges|comments|posthistory|postlinks|tags|users|votes)>\s*<row\s[^>]*?\bId="
_SITE = re.compile(r"(?:^|/)((?:[a-z0-9]+\.)+(?:com|net))(?:\.7z|\.zip)?[/-]")
# Older dumps name no licence. The network's terms give it by the day on which a post was written.
_LICENCE_SINCE = {"2018-05-02": "CC-BY-SA-4.0", "2011-04-08": "CC-BY-SA-3.0", "": "CC-BY-SA-2.5"}
_QUESTION, _ANSWER = "1", "2"


def read_stackexchange(file: Input) -> Iterator[Record]:
    rows = xml_records(file.stream, ["row"])
    if next(rows)[0] != "posts":
        yield OtherRecord("stackexchange_table")
        return
    site = _SITE.findall(file.name)
    # An answer may lie anywhere after its question. SQLite sorts them on disk, in a file that it deletes itself.
    with closing(sqlite3.connect("")) as posts:
        posts.execute("CREATE TABLE posts (question TEXT, record INTEGER, is_answer INTEGER, post TEXT)")
        damage = None
        try:
            for number, (_, post) in enumerate(rows, 1):
                if (kind := post.get("PostTypeId")) in (_QUESTION, _ANSWER):
                    question = post.get("ParentId" if kind == _ANSWER else "Id")
                    values = question, number, kind == _ANSWER, json.dumps(post)
                    posts.execute("INSERT INTO posts VALUES (?, ?, ?, ?)", values)
                else:
                    yield OtherRecord("other_post")
        except DamagedFile as error:
            damage = error
        posts.execute("CREATE INDEX answers ON posts (question) WHERE is_answer")
        threads = posts.execute(
            "SELECT q.record, q.post, a.post FROM posts q LEFT JOIN posts a ON a.question = q.question AND a.is_answer "
            "WHERE NOT q.is_answer ORDER BY q.rowid"
        )
        for (number, question), thread in groupby(threads, lambda row: row[:2]):
            answers = [json.loads(answer) for _, _, answer in thread if answer]
            yield _document(number, json.loads(question), answers, site[-1] if site else None)
        orphans = (
            "SELECT 1 FROM posts WHERE is_answer AND question NOT IN (SELECT question FROM posts WHERE NOT is_answer)"
        )
        yield from (OtherRecord("answer_without_question") for _ in posts.execute(orphans))
    if damage:
        raise damage


def _document(number: int, question: XmlRecord, answers: list[XmlRecord], site: str | None) -> Document | BadRecord:
    id, accepted = question.get("Id"), question.get("AcceptedAnswerId")
    url = site and f"https://{site}/questions/{id}"
    if sum(len(post.get("Body", "")) for post in (question, *answers)) > MAX_RECORD_BYTES:
        return too_large(number, id, url)
    answers.sort(key=lambda post: (-_score(post), post.get("Id") != accepted, post.get("CreationDate", "")))
    blocks = [f"# {question.get('Title', '')}", markdown_of(question.get("Body", ""))]
    for answer in answers:
        blocks += ["## Answer", markdown_of(answer.get("Body", ""))]
    fields = {
        "title": question.get("Title"),
        "tags": re.findall(r"[^<>|]+", question.get("Tags", "")),
        "score": _score(question),
        "answer_scores": list(map(_score, answers)),
        "created": question.get("CreationDate"),
        "licence": " AND ".join(sorted(set(map(_licence, (question, *answers))))),
    }
    return Document(number, "\n\n".join(blocks), f"{site}/{id}" if site else id, url, fields)


def _score(post: XmlRecord) -> int:
    return int(score) if re.fullmatch("-?[0-9]{1,9}", score := post.get("Score", "")) else 0


def _licence(post: XmlRecord) -> str:
    dated = next(name for day, name in _LICENCE_SINCE.items() if post.get("CreationDate", "") >= day)
    return post.get("ContentLicense", dated).replace(" ", "-")


READERS.add(
    "stackexchange", Reader(read_stackexchange, magic=PROLOGUE + _TABLES, holds_many=True, libraries=("turbohtml",))
)
