import pytest

from curation_assets.browse.server import serving
from tests.conftest import Bench
from tests.prose import prose

HOSTILE = '<script>document.title = "owned"</script><img src="/leak" onerror="document.title = 1"> {{ 7 * 7 }} </div>'
QUESTION = (
    "If a train leaves the northern depot at nine and covers forty miles each hour, when does it reach the coast?"
)


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """A project with two versions, served. `site.keys` has each document's key by its id."""
    bench = Bench(tmp_path_factory.mktemp("browsed"))
    documents = [
        {"id": f"d{n}", "url": f"https://www.site{n % 3}.example/{n}", "text": prose(n, 1 + n // 3)} for n in range(45)
    ]
    texts = {
        "hostile": f"{HOSTILE} {prose(50)} {'x' * 400}",
        "personal": f"{prose(51)} Write to anna@post.org today.[12]",
        "short": "Ask berta@post.org.",
        "copy": documents[40]["text"],
        "leak": f"{prose(52)} {QUESTION}",
        "gone": f"Zebras {prose(53)}",
    }
    documents += [{"id": name, "text": text, HOSTILE[:30]: HOSTILE} for name, text in texts.items()]
    documents[-6]["url"] = 'javascript:alert(1)//"><img src=/leak>' + "y" * 200
    bench.write("quiz.jsonl", [{"question": QUESTION}])
    keys = {"decontaminate": {"benchmarks": {"quiz": "quiz.jsonl"}}, "tokenizer": "bytes", "shards": True}
    own = {"dedup": True, "pii": True, "language": True, "transforms": {"notes": {"pattern": r"\[\d+\]"}}}
    bench.first = bench.source(documents, keys, rules={"min_words": 80}, **own).run().version.id
    bench.source(documents, keys, rules={"min_words": 40}, **own).run()
    bench.keys = dict(bench.sql("SELECT id, key FROM decisions"))
    with serving(bench.project(), 0) as bench.url:
        yield bench
