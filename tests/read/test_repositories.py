import gzip
import json
import random

import pytest

from curation_assets.io.repositories.layout import Tree
from curation_assets.io.repositories.licences import licence_of

# The licences' own opening words, which are what they are known by.
APACHE = "Apache License\n  Version 2.0, January 2004\n"
GPL = "GNU GENERAL PUBLIC LICENSE\nVersion 3, 29 June 2007\nSee also the GNU Affero General Public License."
CODE = "def tide(hour):\n    return hour % {}\n"


def repositories(files):
    return {
        "README.md": "All our repositories\n",
        "ann/gauge/src/tide.py": CODE.format(1),
        "ann/gauge/src/own.c": "// SPDX-License-Identifier: MIT OR Zlib\nint a;\n",
        "ann/gauge/extra/COPYING": GPL,
        "ann/gauge/extra/wave.rs": "fn wave() {}\n",
        "ann/gauge/index.html": "<html><script>go()</script></html>\n",
        "ann/gauge/tests/cases.jsonl": '{"text": "a fixture"}\n',
        "ann/gauge/tests/fixture.zip": files.zip({"a.py": "a"}),
        "ann/gauge/tests/latin.py": b"\xe9",
        "ann/gauge/package-lock.json": "{}",
        "ann/gauge/node_modules/pad/index.js": "pad()",
        "ann/gauge/app.min.js": "a()",
        "ann/gauge/logo.png": b"\x89PNG",
        "ann/gauge/LICENSE": APACHE,
        "bo/pier/.git/HEAD": "ref",
        "bo/pier/a.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": "a = 1"}]}),
    }


EXPECTED = [
    ("ann/gauge", "LICENSE", "Text", "Apache-2.0", None),
    ("ann/gauge", "app.min.js", "JavaScript", "Apache-2.0", "bundle"),
    ("ann/gauge", "extra/COPYING", "Text", "GPL-3.0", None),
    ("ann/gauge", "extra/wave.rs", "Rust", "GPL-3.0", None),
    ("ann/gauge", "index.html", "HTML", "Apache-2.0", None),
    ("ann/gauge", "node_modules/pad/index.js", "JavaScript", "Apache-2.0", "vendored"),
    ("ann/gauge", "package-lock.json", "JSON", "Apache-2.0", "lock_file"),
    ("ann/gauge", "src/own.c", "C", "MIT OR Zlib", None),
    ("ann/gauge", "src/tide.py", "Python", "Apache-2.0", None),
    ("ann/gauge", "tests/cases.jsonl", "JSON", "Apache-2.0", None),
    ("ann/gauge", "tests/fixture.zip", None, "Apache-2.0", "binary_file"),
    ("ann/gauge", "tests/latin.py", "Python", "Apache-2.0", "not_utf8"),
    ("bo/pier", "a.ipynb", "Jupyter Notebook", None, None),
]


def run(bench, path="in", **keys):
    return bench.recipe(sources={"code": {"path": path, "preset": "none", "source_code": True} | keys}).run()


@pytest.mark.parametrize("packed", [False, True])
def test_files_know_their_repository_language_and_licence(bench, files, packed):
    saved = {"all.tar.gz": gzip.compress(files.tar(repositories(files)))} if packed else repositories(files)
    for name, content in saved.items():
        bench.write(f"in/{name}", content)
    run(bench)
    columns = "replace(repository, 'all/', ''), path, programming_language, licence, decisions.reason"
    rows = bench.sql(
        f"SELECT {columns} FROM documents JOIN decisions USING (key) WHERE path != 'README.md' ORDER BY ALL"
    )
    assert rows == EXPECTED
    assert {"<html><script>go()</script></html>\n", "```python\na = 1\n```"} < set(bench.corpus())


def test_a_licence_that_the_pattern_leaves_out_still_counts_and_so_does_its_edit(bench):
    for name, licence in (("a", APACHE), ("b", GPL)):
        bench.write(f"in/2025/{name}/LICENSE.txt", licence)
        bench.write(f"in/2025/{name}/src/main.py", CODE.format(name))
    keys = {"path": "in/{snapshot}/**/*.py", "licences": {"allow": ["Apache-2.0"]}}
    run(bench, **keys)
    assert bench.sql("SELECT repository, path FROM corpus") == [("a", "src/main.py")]
    bench.write("in/2025/b/LICENSE.txt", APACHE)
    run(bench, **keys)
    assert len(bench.corpus()) == 2


def test_a_dataset_of_code_stays_a_table(bench):
    bench.write("in/part-0.jsonl", [CODE.format(1), CODE.format(2)])
    bench.write("in/README.md", "A dataset")
    run(bench)
    assert len(bench.corpus()) == 2


@pytest.mark.parametrize(
    ("paths", "repository"),
    [
        (["a/b/c.py", "setup.py", "a/README.md"], ""),
        (["a/b/c.py", "main.py"], ""),
        (["a/b/c.py", "clone.sh", "a/README.md"], "a/"),
        (["a/b/c.py", "LICENSE", "a/b/.git/HEAD"], "a/b/"),
        (["a/b/c.py", "README.md"], "a/"),
    ],
)
def test_where_a_repository_begins(paths, repository):
    assert Tree.of_paths(paths).place("a/b/").repository == repository


@pytest.mark.parametrize(
    ("texts", "licence"),
    [
        ({"LICENSE": "All rights reserved. Not under the MIT licence."}, "NOASSERTION"),
        ({"LICENSE": APACHE + "The Commons Clause applies."}, "Apache-2.0 AND NOASSERTION"),
        ({"LICENSE": APACHE + GPL, "COPYRIGHT": "Ann"}, "Apache-2.0 AND GPL-3.0"),
        ({"LICENSE": "Either LICENSE.A or LICENSE.G", "LICENSE.A": APACHE, "LICENSE.G": GPL}, "Apache-2.0 OR GPL-3.0"),
        ({"LICENSE": "Functional Source License. In two years:" + APACHE}, "Apache-2.0 AND NOASSERTION"),
        ({"COPYING": GPL, "COPYING.LESSER": GPL.replace("GNU G", "GNU LESSER G")}, "LGPL-3.0"),
    ],
)
def test_no_licence_is_taken_for_a_freer_one(texts, licence):
    assert licence_of({name: text.encode() for name, text in texts.items()}) == licence


def test_links_in_a_clone_are_not_followed(bench):
    for name in ("clone/.git/HEAD", "clone/main.py", "private/notes.txt"):
        bench.write(name, name)
    (bench.path / "in").mkdir()
    links = {
        "in/ours": "../clone",
        "clone/a.txt": "../private/notes.txt",
        "clone/b": "../private",
        "clone/LICENSE": "gone",
    }
    for name, target in links.items():
        (bench.path / name).symlink_to(target)
    run(bench)
    assert bench.corpus() == ["clone/main.py"]


def test_the_presets_for_code_papers_and_books(bench):
    paragraph = " ".join(f"In year {n} the gauge on pier {n * n} rose by {n**3} marks or so." for n in range(40))
    bench.write("code/GUIDE.md", paragraph)
    bench.write("code/packed.py", paragraph.upper())
    words = "the tide rose over our northern wall and nobody slept until morning came with news from other harbours"
    prose = " ".join(random.Random(0).choices([f"{a}{b}" for a in words.split() for b in "aeiou"], k=300))
    bench.write("papers/a.txt", f"The ﬁrst (cid:88) {prose}")
    bench.write("papers/b.txt", f"{prose[:500]} {prose[500:].replace(' ', '')}")
    bench.write("books/a.txt", f"Appeals\n*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*END*\n{prose}")
    bench.recipe(
        sources={name: {"path": name, "preset": name, "dedup": False} for name in ("books", "code", "papers")}
    ).run()
    assert [text.split() for text in bench.corpus()] == [prose.split(), paragraph.split(), f"The first {prose}".split()]
