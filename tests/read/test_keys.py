import numpy as np
import xxhash

from curation_assets.engine import keys
from curation_assets.engine.keys import KeyRanges, source_offset


def test_a_key_is_the_sum_of_two_hashes_and_the_record_number(bench):
    bench.source(["one"]).run()
    hashed = xxhash.xxh3_64_intdigest
    assert bench.sql("SELECT key FROM corpus") == [((hashed(b"web") >> 3) + (hashed(b"all/web.jsonl") >> 2) + 1,)]


def test_no_ranges_overlap_in_a_crowded_corpus(monkeypatch):
    monkeypatch.setattr(keys, "FILE_KEYS", 2**50)
    ranges, names, starts = KeyRanges(), [str(n) for n in range(30)], []
    for snapshot in "12345":
        for family in (["web", "copy", "rewritten"], ["books"]):
            offsets = ranges.place(snapshot, names, family)
            starts += [offsets + source_offset(source) for source in family]
    assert np.diff(np.sort(np.concatenate(starts))).min() >= 2**50


def test_a_later_snapshot_yields_whichever_source_it_belongs_to(make_bench, monkeypatch):
    hashes = keys._hashes
    # Every file's first choice is the same offset, and `copy` lies where `b` does.
    monkeypatch.setattr(keys, "_hashes", lambda snapshot, names, seed: hashes(snapshot, names, seed) * bool(seed))
    offsets = {b"a": 2**50, b"b": 2**55, b"copy": 2**55}
    digest = xxhash.xxh3_64_intdigest
    monkeypatch.setattr(
        keys,
        "xxhash",
        type("Hash", (), {"xxh3_64_intdigest": lambda text, seed=0: offsets.get(text) or digest(text, seed)}),
    )
    sources = {name: {"path": f"{name}/{{snapshot}}", "preset": "none"} for name in "ab"} | {
        "copy": {"from": "a", "preset": "none"}
    }
    grown, fresh, query = make_bench(), make_bench(), "SELECT key, source, text FROM documents ORDER BY ALL"
    for bench in (grown, fresh):
        bench.recipe(sources=sources)
        for name in ("a/2/x.txt", "a/2/y.txt", "b/1/x.txt"):
            bench.write(name, name)
    grown.run("documents")
    before = grown.sql(query)
    for bench in (grown, fresh):
        bench.write("a/3/x.txt", "later")
        bench.run("documents")
    after = grown.sql(query)
    assert after == fresh.sql(query) and set(before) < set(after)
    assert len({key for key, *_ in after}) == len(after) == 7
