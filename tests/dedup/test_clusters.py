import json

import pytest

from curation_assets.engine.asset import Node
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.read import tasks

EVERY_LAYER = {"url": True, "repositories": True, "lines": {"max_count": 1}, "passages": True}


def clusters(run, source="web"):
    [manifest] = [
        built.artifact.manifest for node, built in run.results.items() if node.asset == f"{source}/duplicate_clusters"
    ]
    return manifest


def verdicts(bench, columns="reason, duplicate_of"):
    return bench.sql(f"SELECT {columns} FROM decisions ORDER BY source, snapshot, file, record")


def named(*texts):
    return [{"id": str(number), "text": text} for number, text in enumerate(texts)]


def test_one_unique_text_passes_every_layer_twice(bench, texts):
    text = "\n".join([texts.text(60)] * 8)
    bench.source([{"text": text, "url": "https://example.org", "repo": "a"}], dedup=EVERY_LAYER | {"field": "repo"})
    bench.run()
    assert bench.corpus() == [text]
    assert bench.run().computed == []
    bench.run(force=True)
    assert bench.corpus() == [text]


def test_a_chain_is_not_followed(bench, texts):
    words = texts.words(400)
    chain = [" ".join(words[8 * n : 8 * n + 104]) for n in range(20)]
    bench.source(named(*chain), dedup=True).run()
    expected = [(str(n - 1), pytest.approx(92 / 108)) if n % 2 else (None, None) for n in range(20)]
    assert verdicts(bench, "duplicate_of, similarity") == expected


def test_union_find_follows_a_chain_up_to_its_cap(bench, texts):
    words = texts.words(400)
    bench.source(named(*(" ".join(words[8 * n : 8 * n + 104]) for n in range(20))), dedup={"near": {"verify": False}})
    bench.run()
    assert verdicts(bench, "duplicate_of") == [(None,)] + [("0",)] * 19
    assert verdicts(bench, "similarity")[-1] == (0,)
    capped = bench.project("sources.web.dedup.near.max_cluster=19")
    capped.run(workers=0)
    assert len(capped.sql("SELECT * FROM corpus")) == 10


def test_unverified_short_bands_link_nothing_by_chance(bench, texts):
    near = {"verify": False, "bands": 50, "rows": 2}
    documents = [texts.text(20) for _ in range(500)]
    bench.source([*documents, documents[0] + " more"], dedup={"near": near}).run()
    assert bench.corpus() == documents


def test_half_similar_pairs_stay(bench, texts):
    pairs = [
        (shared + texts.text(33), shared + texts.text(33)) for shared in (texts.text(70) + " " for _ in range(200))
    ]
    assert {texts.jaccard(*pair) for pair in pairs} == {0.5}
    run = bench.source([text for pair in pairs for text in pair], dedup=True).run()
    assert clusters(run).stats["candidates"] > 0
    assert len(bench.corpus()) == 400


@pytest.mark.parametrize(
    ("dedup", "reason"),
    [({}, "exact_duplicate"), ({"near": False}, "exact_duplicate"), ({"exact": False}, "near_duplicate")],
)
def test_texts_shorter_than_a_shingle(bench, dedup, reason):
    bench.source(named("red", "blue", "red", "1 + 1", "1 - 1", "?!", "!?"), dedup=dedup).run()
    assert [row for row in verdicts(bench, "id, reason, duplicate_of, similarity") if row[1]] == [("2", reason, "0", 1)]


@pytest.mark.parametrize("threshold", [0.5, 0.8])
def test_verdicts_equal_brute_force(bench, snapshots, texts, small_partitions, threshold):
    bases = [texts.text(texts.randrange(5, 150)) for _ in range(12)]
    documents = [
        texts.varied(texts.choice(bases), texts.randrange(4)) + " again" * texts.randrange(9) for _ in range(150)
    ]
    near = {"threshold": threshold, "bands": 56, "rows": 2}
    snapshots(*(named(*documents)[n : n + 30] for n in range(0, 150, 30)), near=near, scope="source").run()

    survivors = []
    rows = bench.sql(
        "SELECT d.duplicate_of, d.similarity, cluster_size FROM decisions d JOIN signals USING (key) ORDER BY d.id::INT"
    )
    for number, (original, similarity, _) in enumerate(rows):
        similar = {str(n): texts.jaccard(documents[n], documents[number]) for n in survivors}
        assert (original is not None) == (max(similar.values(), default=0) >= threshold)
        if original is None:
            survivors.append(number)
        else:
            assert threshold <= similar[original] == pytest.approx(similarity)
    clusters = [original or str(number) for number, (original, _, _) in enumerate(rows)]
    assert [size for _, _, size in rows] == [clusters.count(cluster) for cluster in clusters]
    assert 12 <= len(survivors) < 120


@pytest.mark.parametrize(("exact", "reason"), [(True, "exact_duplicate"), (False, "near_duplicate")])
def test_a_copy_of_a_dropped_text_names_the_survivor(bench, texts, exact, reason):
    text = texts.text()
    bench.source(named(text, text + " more", text + " more", text), dedup={"exact": exact}).run()
    near = ("near_duplicate", "0", pytest.approx(96 / 97))
    assert verdicts(bench, "reason, duplicate_of, similarity")[1:] == [near, near, (reason, "0", 1)]


def test_the_same_survivor_on_any_number_of_workers(make_bench, pool, texts):
    text, results = texts.text(), []
    for workers in (0, pool):
        bench = make_bench()
        for name in "abc":
            bench.write(f"web/{name}.jsonl", [{"id": name, "text": text + " end" * (name == "c")}])
        bench.recipe(sources={"web": {"path": "web", "preset": "none", "dedup": EVERY_LAYER}})
        results.append((clusters(bench.run(workers=workers)).digest, bench.sql("SELECT id, text FROM corpus")))
    assert results[0] == results[1]
    assert len(results[0][1]) == 1


@pytest.mark.parametrize("layer", ["exact", "near", "lines", "passages"])
def test_the_first_file_by_name_wins_however_files_are_grouped(bench, texts, monkeypatch, layer):
    monkeypatch.setattr(tasks, "SMALL_FILE_BYTES", 10_000)
    monkeypatch.setattr(tasks, "GROUP_FILES", 5)
    shared = [texts.text(60) for _ in range(12)]
    for number in range(12):  # File n is the first to hold text n.
        endings = {"exact": "", "near": f" {number}"}.get(layer, f"\n{number}")
        bench.write(f"web/{number:02}.jsonl", [text + endings for text in shared[: number + 1]][::-1][:3])
    for number in (4, 9):  # Large enough for a part of its own.
        path = bench.path / f"web/{number:02}.jsonl"
        path.write_text(path.read_text() + " " * 10_000)
    settings = {"lines": {"max_count": 1, "keep_first": True}}.get(layer, True)
    dedup = {"exact": False, "near": False, layer: settings}
    bench.recipe(sources={"web": {"path": "web", "preset": "none", "dedup": dedup}}).run()
    query = "SELECT file, text FROM corpus JOIN decisions USING (key) WHERE len(text) > 9 ORDER BY file"
    kept = [(file, text.split()[0]) for file, text in bench.sql(query)]
    assert kept == [(f"{number:02}.jsonl", text.split()[0]) for number, text in enumerate(shared)]


def test_every_layer_at_once_is_audited(bench, texts):
    text = texts.text()
    bench.source([text, text + " more"], dedup=EVERY_LAYER).run()
    result = bench.cli("dedup", "--measure", "--json")
    assert result.exit_code == 0, result.stderr
    measured = json.loads(result.stdout)["sources"]["web"]
    assert (bench.corpus(), measured["measured"][0]["recall"]) == ([text], 1)


def test_a_snapshot_without_survivors(bench, snapshots, texts):
    snapshots([texts.text(), texts.text()], ["  "], **EVERY_LAYER).run()
    assert len(bench.corpus()) == 2


@pytest.mark.parametrize("alphabet", ["的一是不了人我在有他", ["กา", "ขี", "คู", "งะ", "จำ", "ฉิ", "ชา"]])
@pytest.mark.parametrize("unit", ["words", "characters"])
def test_scripts_without_spaces(bench, texts, alphabet, unit):
    one, other = ("".join(texts.choices(alphabet, k=300)) for _ in range(2))
    bench.source(named(one, other, one[:-4] + other[:4]), dedup={"near": {"unit": unit}}).run()
    assert verdicts(bench, "duplicate_of") == [(None,), (None,), ("0",)]


@pytest.mark.slow
def test_fifty_thousand_nearly_identical_texts(bench, texts):
    text = texts.text()
    manifest = clusters(bench.source((f"{text} {n}" for n in range(50_000)), dedup=True).run())
    assert len(bench.corpus()) == 1
    assert (manifest.stats["largest_cluster"], manifest.stats["overflows"]) == (50_000, 0)
    assert not manifest.checks["no_giant_cluster"].passed


def test_full_buckets_are_reported(bench, texts):
    text = texts.text()
    bench.source([f"{text} {texts.text(14)}" for _ in range(60)], dedup=True)
    assert clusters(bench.run()).stats["overflows"] == 0
    manifest = clusters(bench.run(set=["sources.web.dedup.near.max_comparisons=5"]))
    assert manifest.stats["overflows"] > 40
    assert manifest.stats["near_duplicates"] == 0
    assert manifest.checks["no_giant_cluster"].passed


def test_a_threshold_edit_signs_nothing_again(bench, texts):
    text = texts.text()
    bench.source([text, texts.varied(text, 1)], dedup=True).run()
    run = bench.run(set=["sources.web.dedup.near.threshold=0.99"])
    assert run.computed == ["web/duplicate_clusters", "web/deduplicated"]
    assert {"threshold": 0.99, "bands": 4, "rows": 28, "near_duplicates": 0}.items() <= clusters(run).stats.items()


@pytest.mark.parametrize(("scope", "expected"), [("snapshot", None), ("source", "0")])
def test_scope(bench, snapshots, texts, scope, expected):
    text = texts.text()
    run = snapshots(named(text), named("other", text + " more"), scope=scope).run()
    assert verdicts(bench, "duplicate_of")[-1] == (expected,)
    assert (Node("web/duplicate_clusters") in run.results) == (scope == "source")


@pytest.mark.parametrize("theirs", [False, True, {"near": {"shingle": 13, "threshold": 1}}])
def test_against_other_sources_in_order(bench, texts, theirs):
    both, second, own = texts.text(), texts.text(), texts.text()
    bench.write("wiki.jsonl", [{"id": "wiki", "text": both}])
    bench.write("books.jsonl", [{"id": "book", "text": both + " end"}, {"id": "second", "text": second}])
    bench.write("web.jsonl", named(both + " more", second, own, own))
    dedup = {"web": {"against": ["wiki", "books"]}, "wiki": theirs, "books": theirs}
    bench.recipe(sources={name: {"path": f"{name}.jsonl", "preset": "none", "dedup": dedup[name]} for name in dedup})
    assert ("wiki/signatures_for_web" in bench.run().computed) == (theirs is not True)
    assert [row[0] for row in verdicts(bench, "duplicate_of")] == [None, None, "wiki", "second", None, "2", None]


@pytest.mark.parametrize(("other", "message"), [("web", "against itself"), ("wiki", "no source is called")])
def test_against_a_wrong_source(bench, other, message):
    with pytest.raises(RecipeError, match=message):
        bench.source(["a"], dedup={"against": [other]}).run()


def test_two_sources_cannot_each_come_first(bench):
    bench.write("a.jsonl", ["a"])
    sources = {own: {"path": "a.jsonl", "preset": "none", "dedup": {"against": [other]}} for own, other in ("ab", "ba")}
    with pytest.raises(RecipeError, match="each against the other"):
        bench.recipe(sources=sources).run()


def test_a_field_name_is_never_read_as_a_query(bench):
    with pytest.raises(RecipeError, match="letters, digits"):
        bench.source([{"text": "a", "a']['b": 1}], dedup={"field": "a']['b"}).run()


def test_the_newest_capture_of_a_url_wins(bench, snapshots):
    def page(name, url, date=None):
        return {"id": name, "text": name, "url": url, "date": date}

    first = [page("new", "https://example.org/a", "2024-03-01T10:00:00Z"), page("b1", "example.org/b"), page("x", None)]
    second = [page("old", "http://www.example.org/a/", "2023-12-31"), page("b2", "example.org/b"), page("y", None)]
    snapshots(first, second, url=True, scope="source").run()
    dropped = bench.sql("SELECT id, reason, duplicate_of, similarity FROM decisions WHERE NOT kept ORDER BY id")
    assert dropped == [("b1", "url_duplicate", "b2", None), ("old", "url_duplicate", "new", None)]


def test_captures_are_compared_across_time_zones(bench):
    dates = ["2024-03-01T12:00:00+09:00", "2024-02-29T23:00:00-05:00", "2024-03-01T03:30:00Z", None, "1969-01-01"]
    rows = [{"text": f"{date}", "url": "example.org", "date": date} for date in dates]
    bench.source(rows + [row | {"url": "example.com"} for row in rows[3:]], dedup={"url": True}).run()
    assert bench.corpus() == [dates[1], dates[4]]


def test_a_stand_in_for_a_url_is_no_url(bench):
    urls = ["N/A", "unknown", "-", "http://", "http://intranet/a", "a.org"]
    bench.source([{"text": f"text {n}", "url": url} for n, url in enumerate(urls * 2)], dedup={"url": True}).run()
    assert [url for url, reason in verdicts(bench, "url, reason") if reason] == urls[-2:]


def test_the_date_of_a_capture_comes_from_its_archive(bench):
    def record(date):
        head = f"WARC-Type: conversion\r\nWARC-Target-URI: http://example.org/\r\nWARC-Date: {date}T00:00:00Z"
        return f"WARC/1.0\r\n{head}\r\nContent-Type: text/plain\r\nContent-Length: 10\r\n\r\n{date}\r\n\r\n"

    bench.write("a.warc.wet", "".join(map(record, ["2020-01-01", "2022-01-01", "2021-01-01"])))
    bench.recipe(sources={"web": {"path": "a.warc.wet", "preset": "none", "dedup": {"url": True}}}).run()
    assert bench.corpus() == ["2022-01-01"]


def test_one_document_for_each_value_of_a_field(bench):
    values = ["10.1/a", None, "10.1/a", None, "", "", 7, 7]
    rows = [{"id": str(n), "text": f"text {n}", "meta": {"doi": value}} for n, value in enumerate(values)]
    bench.source(rows, dedup={"field": "meta.doi"}).run()
    assert [row for row in verdicts(bench) if row[0]] == [("field_duplicate", "0"), ("field_duplicate", "6")]
    with pytest.raises(RecipeError, match=r"no document has the field 'meta\.dio'.*meta\.doi"):
        bench.run(set=["sources.web.dedup.field=meta.dio"])


@pytest.mark.parametrize(
    ("name", "keys"), [("a.b", {}), ("id", {}), ("url", {}), ("doi", {"id_field": "doi"}), ("to", {"url_field": "to"})]
)
def test_any_field_can_tell_duplicates(bench, name, keys):
    bench.write("other/web.jsonl", [{"text": "no value"}, {"text": "theirs", name: "x"}])
    bench.write("web.jsonl", [{"text": "no value here"}, {"text": "ours", name: "x"}, {"text": "new", name: "y"}])
    other = {"path": "other/web.jsonl", "preset": "none", **keys}
    web = other | {"path": "web.jsonl", "dedup": {"field": name, "against": ["other"]}}
    bench.recipe(sources={"other": other, "web": web}).run()
    assert bench.corpus() == ["no value", "theirs", "no value here", "new"]


@pytest.mark.parametrize(("keep_changes", "dropped"), [(True, 19), (False, 20)])
def test_a_fork_loses_what_its_origin_has(bench, snapshots, texts, small_partitions, keep_changes, dropped):
    files = [texts.text(8) for _ in range(900)]
    held = {"origin": files[:20], "fork": [*files[:19], "patched"], "borrower": files[15:], None: ["loose"]}
    rows = [
        [{"id": f"{name}/{n}", "text": text, "repo_name": name} for n, text in enumerate(held[name])] for name in held
    ]
    snapshots(*rows, repositories={"keep_changes": keep_changes}, scope="source").run()
    query = (
        "SELECT split_part(id, '/', 1), reason, count(*), min(similarity) FROM decisions WHERE NOT kept GROUP BY ALL"
    )
    assert sorted(bench.sql(query)) == [
        ("borrower", "exact_duplicate", 5, 1),
        ("fork", "repository_duplicate", dropped, pytest.approx(19 / 21)),
    ]
    assert ("patched" in bench.corpus()) == keep_changes
    assert bench.sql("SELECT duplicate_of FROM decisions WHERE id = 'fork/7'") == [("origin/7",)]


@pytest.mark.parametrize(("symbols", "survivors"), [(True, 4), (False, 2)])
def test_texts_that_differ_in_their_operators(bench, symbols, survivors):
    problem = "Solve the equation 3x {0} 7 = {0}22 for x, and then check your answer by putting it back in."
    code = "def pick(xs):\n  best = xs[0]\n  for x in xs[1:]:\n    if x {} best:\n      best = x\n  return best"
    documents = [*map(problem.format, "+-"), *map(code.format, "<>"), code.format("<").replace("  ", "\t")]
    bench.source(documents, dedup={"near": {"symbols": symbols}}).run()
    assert len(bench.corpus()) == survivors


def test_a_link_passes_through_every_later_layer(bench, snapshots, texts):
    text = texts.text()
    first = [{"id": "kept", "text": text}, {"id": "near", "text": text + " more"}]
    second = [{"id": "copy", "text": text + " more", "doi": 1}]
    third = [{"id": "old", "text": "old", "url": "a.org", "date": "2001-01-01"}]
    third += [{"id": "new", "text": "new", "url": "a.org", "date": "2002-01-01", "doi": 1}]
    snapshots(first, second, third, url=True, field="doi", scope="source").run()
    reasons = ["near_duplicate", "near_duplicate", "url_duplicate", "field_duplicate"]
    assert verdicts(bench) == [(None, None), *((reason, "kept") for reason in reasons)]
    assert bench.sql("SELECT DISTINCT cluster_size FROM signals") == [(5,)]


@pytest.mark.parametrize(("before_rules", "stages"), [(False, ["rules", "rules"]), (True, ["rules", "dedup"])])
def test_before_rules(bench, before_rules, stages):
    bench.source(
        ["short", "short", "long enough"], dedup={"before_rules": before_rules}, drop_if={"short": "length(text) < 6"}
    )
    bench.run()
    assert [stage for (stage,) in verdicts(bench, "stage")] == [*stages, None]


def test_the_command_prints_the_curve_without_a_run(bench):
    bench.source(["a"], dedup={"near": {"bands": 14, "rows": 8}})
    assert "92.4% of pairs at the threshold of 0.8" in bench.cli("dedup").stdout
    assert bench.cli("dedup", "wbe").exit_code == bench.cli("dedup", "--set", "sources.web.dedup=false").exit_code == 2
    assert "not built" in bench.cli("dedup", "--measure").stderr


@pytest.mark.slow
def test_the_command_measures_what_bad_settings_cost(bench, texts):
    bases = [texts.text() for _ in range(60)]
    documents = [*bases, *(text + " " + texts.text(n) for n, text in enumerate(bases, 1))]

    def measure(**near):
        bench.source(documents, dedup={"near": near}).run()
        result = json.loads(bench.cli("dedup", "--measure", "--json", "--workers", 1).stdout)["sources"]["web"]
        return result["measured"][0], result["curve"]

    measured, curve = measure()
    assert [measured[name] for name in ("sampled", "duplicates", "recall", "precision")] == [120, 24, 1, 1]
    assert curve[18]["observed"] == 1
    measured, curve = measure(bands=2, rows=20)
    assert measured["recall"] == (120 - len(bench.corpus())) / 24 < 0.7
    assert curve[16]["observed"] < 0.3
    measured, _ = measure(verify=False)
    assert measured["precision"] == 24 / (120 - len(bench.corpus())) < 0.6
    assert "Against brute force" in bench.cli("dedup", "--measure", "--workers", 1).stdout


def test_the_labelled_pairs_of_news_articles(bench, shared):
    path = str(shared / "text" / "labelled_neardup_articles.jsonl.gz")
    bench.recipe(sources={"news": {"path": path, "preset": "none", "dedup": True}}).run()
    query = "SELECT duplicate_of, field_duplicate_of FROM decisions JOIN documents USING (key) WHERE NOT kept"
    found, labelled = zip(*bench.sql(query), strict=True)
    assert len(found) == 20
    assert found == labelled


def test_a_borrowing_source_is_deduplicated_by_url_and_field(bench):
    rows = "ax1", "bx2", "cy1", "dz3"
    bench.write("web.jsonl", [{"text": text, "url": f"{host}.org", "n": n} for text, host, n in rows])
    again = {"from": "web", "preset": "none", "dedup": {"url": True, "field": "n"}}
    bench.recipe(sources={"web": {"path": "web.jsonl", "preset": "none"}, "again": again}).run()
    assert bench.sql("SELECT reason FROM decisions WHERE source = 'again' ORDER BY record") == [
        (None,),
        ("url_duplicate",),
        ("field_duplicate",),
        (None,),
    ]
