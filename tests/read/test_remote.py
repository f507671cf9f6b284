import base64
import gzip
import io
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from curation_assets.io.credentials import holds_secret
from curation_assets.io.examples import find_files, read_texts
from curation_assets.io.files import open_file
from curation_assets.io.listing import list_files
from curation_assets.resources.errors import CurateError
from curation_assets.resources.files import InputChangedError
from curation_assets.resources.workers import Workers
from curation_assets.stages.read import documents

CONTENT = b"x" + random.Random(0).randbytes(300_000)


def content_of(file, options=None):
    with open_file(file, options) as stream:
        return stream.read()


@pytest.fixture
def served(web):
    (web.folder / "a.bin").write_bytes(CONTENT)
    return find_files(f"{web.url}/a.bin")[0]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_backs_off_and_resumes(web, served, pauses, ranges):
    web.ranges, web.faults = ranges, [503, 503, "hang up", 429]
    assert content_of(served) == CONTENT
    assert pauses[:2] == [1, 2]
    assert web.requests[-1][1]["Range"] == f"bytes={len(CONTENT) // 2}-"


def test_a_server_that_stays_busy_is_an_error_and_not_a_missing_file(web, served, pauses):
    web.faults = [503] * 100
    with pytest.raises(CurateError, match="HTTP 503"):
        content_of(served)
    with pytest.raises(CurateError, match="HTTP 503"):
        list_files(f"{web.url}/*.bin")


def test_a_file_that_changes_between_connections_is_refused(web, served, pauses):
    web.faults = ["hang up", lambda: (web.folder / "a.bin").write_bytes(CONTENT[::-1])]
    with pytest.raises(InputChangedError):
        content_of(served)


@pytest.mark.parametrize("etags", [True, False])
def test_an_edit_of_the_same_size_changes_the_stamp(web, etags):
    web.etags, stamps = etags, set()
    for text in ("one", "two"):
        (web.folder / "a.txt").write_text(text)
        stamps.add(find_files(f"{web.url}/a.txt")[0].stamp)
        assert list(read_texts(f"{web.url}/a.txt")) == [text]
    assert len(stamps) == 2


def test_index_pages_and_parquet(web):
    for snapshot in ("2024", "2025"):
        (web.folder / snapshot).mkdir()
        pl.DataFrame({"text": [snapshot]}).write_parquet(web.folder / snapshot / "é #1.parquet")
    found = list_files(f"{web.url}/{{snapshot}}/*.parquet")
    assert {name: files[0].name for name, files in found.items()} == {s: f"{s}/é #1.parquet" for s in ("2024", "2025")}
    assert list(read_texts(f"{web.url}/2025/")) == ["2025"]


def test_common_crawl_is_listed_with_no_request_for_each_file(web, crawl, pauses):
    folder = web.folder / "crawl-data" / "CC-MAIN-2025-05"
    (folder / "segments/1.2/warc").mkdir(parents=True)
    names = [f"crawl-data/CC-MAIN-2025-05/segments/1.2/warc/CC-MAIN-{n:05}.warc.gz" for n in range(50)]
    (folder / "warc.paths.gz").write_bytes(gzip.compress("\n".join(names).encode()))
    (web.folder / names[0]).write_bytes(crawl.of("bees"))
    path, web.faults = f"{web.url}/crawl-data/{{snapshot}}/warc.paths.gz", [503]
    files = list_files(path, snapshots=["CC-MAIN-2025-05"])["CC-MAIN-2025-05"]
    assert [file.name for file in files] == names
    assert len(web.requests) == 3
    web.faults = [503, "hang up"]
    assert content_of(files[0]) == gzip.decompress(crawl.of("bees"))
    (folder / "warc.paths.gz").write_bytes(gzip.compress(b"crawl-data/../../secret"))
    with pytest.raises(CurateError, match="not a file below"):
        list_files(path, snapshots=["CC-MAIN-2025-05"])


def test_credentials_reach_the_server_and_nothing_else(web, served, monkeypatch, pauses):
    monkeypatch.setenv("SIGNATURE", "hunter2")
    (file,) = find_files(web.url + "/a.bin?sig=${SIGNATURE}")
    assert file.name == "a.bin" and "hunter2" not in repr(file)
    assert content_of(file, {"headers": {"Authorization": "Bearer ${SIGNATURE}"}}) == CONTENT
    assert web.requests[-1][0] == "/a.bin?sig=hunter2" and web.requests[-1][1]["Authorization"] == "Bearer hunter2"
    web.faults = [403]
    with pytest.raises(CurateError, match="HTTP 403") as refusal:
        content_of(file)
    assert "hunter2" not in str(refusal.value) and not pauses


def test_credentials_go_to_no_other_host(web, served, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv("SECRET", "a@localhost:1/b#c")
    (file,) = find_files(web.url.replace("//", "//me:${SECRET}@") + "/a.bin")
    assert base64.b64decode(web.requests[-1][1]["Authorization"].split()[1]) == b"me:a@localhost:1/b#c"
    for host, sent in (("127.0.0.1", True), ("localhost", False)):
        web.faults = [{"to": f"http://{host}:{web.server_port}/a.bin"}]
        assert content_of(file, {"headers": {"X-Api-Key": "${SECRET}"}}) == CONTENT
        assert ["X-Api-Key" in headers for _, headers in web.requests[-2:]] == [True, sent]


def test_written_out_credentials_are_recognised():
    urls = "https://me:pw@a.org/x", "s3://id:a/b+c@bucket/x", "https://tok@a.org/x", "https://a.org/x?X-Amz-Signature=1"
    assert all(map(holds_secret, [*urls, {"secret": "x"}, {"client_kwargs": {"aws_access_key_id": "x"}}]))
    assert all(map(holds_secret, [{"password": 1234}, {"auth": ["me", "pw"]}, {"pass": "x"}, {"a": [{"key": "x"}]}]))
    harmless = "https://me:${PW}@a.org/x", "hf://datasets/a/b@v1/x", "abfs://box@account/x", "http://a.org:80/x@2?dl=1"
    assert not any(map(holds_secret, [*harmless, "keys/a:b@c", {"anon": True, "key": "${KEY}", "token": "anon"}]))


@pytest.mark.slow
def test_s3_with_a_paged_listing(s3):
    for n in range(1005):
        s3.put(f"paged/2025/{n:04}.jsonl", b'{"text": "%d"}' % n)
    s3.put("paged/2025/_SUCCESS", b"")
    s3.put("paged/2025/", b"")
    path = "s3://corpus/paged/{snapshot}"
    files = list_files(path)["2025"]
    assert [file.name for file in files] == [f"2025/{n:04}.jsonl" for n in range(1005)]
    assert content_of(files[-1]) == b'{"text": "1004"}'

    table = io.BytesIO()
    pl.DataFrame({"text": ["one", "two"]}).write_parquet(table)
    s3.put("paged/2026/a b.parquet", table.getvalue())
    assert list(list_files(path)) == ["2025", "2026"]
    assert list(read_texts("s3://corpus/paged/2026/a b.parquet")) == ["one", "two"]
    assert list_files("s3://corpus/nothing/*") == list_files("s3://corpus/nothing.jsonl") == {}

    with pytest.raises(InputChangedError), open_file(files[0]) as stream:
        stream.read()
        s3.put("paged/2025/0000.jsonl", b'{"text": "9"}')


def crawl_list(web, name, files=()):
    (web.folder / "crawl-data" / name).mkdir(parents=True)
    listed = "".join(f"crawl-data/{name}/{file}\n" for file in files)
    (web.folder / "crawl-data" / name / "warc.paths.gz").write_bytes(gzip.compress(listed.encode()))


def test_common_crawls_403_is_waited_out(web, crawl, pauses):
    crawl_list(web, "CC-MAIN-2025-05", ["a.warc.gz"])
    (web.folder / "crawl-data/CC-MAIN-2025-05/a.warc.gz").write_bytes(crawl.of("bees"))
    (file,) = find_files(f"{web.url}/crawl-data/CC-MAIN-2025-05/warc.paths.gz")
    web.faults = [403] * 8
    assert content_of(file) == gzip.decompress(crawl.of("bees"))
    web.faults = [403] * 100
    with pytest.raises(CurateError, match="too many connections"):
        content_of(file)


def test_crawls_are_found_in_collinfo(web):
    for name in ("CC-MAIN-2024-51", "CC-MAIN-2025-05", "CC-MAIN-2025-08"):
        crawl_list(web, name, ["a.warc.gz"])
    announced = ["CC-MAIN-2025-05", "CC-MAIN-2024-51", "CC-MAIN-2012", "../secret"]
    (web.folder / "collinfo.json").write_text(json.dumps([{"id": name} for name in announced]))
    path, options = f"{web.url}/crawl-data/{{snapshot}}/warc.paths.gz", {"collinfo": f"{web.url}/collinfo.json"}
    assert list(list_files(path, options=options)) == ["CC-MAIN-2024-51", "CC-MAIN-2025-05"]
    web.faults = [404]  # A mirror without index pages.
    assert list(list_files(path.replace("{", "CC-MAIN-2025-{"))) == ["05"]


def test_a_wait_that_the_server_names_is_kept(web, served, pauses):
    web.faults = [(429, {"Retry-After": "77"})] * 6
    assert find_files(served.location) == [served] and pauses == [77] * 6
    web.faults = [(429, {"Retry-After": "86400"})]
    with pytest.raises(CurateError, match="a wait of 86400 seconds"):
        content_of(served)


def test_connections_are_capped_over_all_snapshots(bench, web, crawl, monkeypatch):
    class Threads(Workers):
        def _new_executor(self):
            return ThreadPoolExecutor(self.count)

        def _shut_down(self, executor):
            executor.shutdown()

    def counted(*task):
        running.append(1)
        most.append(len(running))
        time.sleep(0.05)
        try:
            return read_task(*task)
        finally:
            running.pop()

    running, most, read_task = [], [], documents._read_task
    monkeypatch.setattr(documents, "_read_task", counted)
    for name in "AB":
        crawl_list(web, name, [f"{n}.warc.gz" for n in range(7)])
        for n in range(7):
            (web.folder / f"crawl-data/{name}/{n}.warc.gz").write_bytes(gzip.compress(crawl.record(b"", "request")))
    source = {"path": f"{web.url}/crawl-data/{{snapshot}}/warc.paths.gz", "preset": "none"}
    with Threads(12) as workers:
        bench.recipe(sources={"web": source}).run("documents", workers=workers)
    assert len(most) == 14 and 1 < max(most) <= 8


def test_repositories_and_archives_on_a_server(bench, web, files):
    (web.folder / "one #1/src").mkdir(parents=True)
    (web.folder / "one #1/LICENSE").write_text("Apache License, Version 2.0, January 2004")
    (web.folder / "one #1/src/a.py").write_text("a = 1")
    (web.folder / "two.zip").write_bytes(files.zip({"two/b.py": "b = 2"}))
    source = {"path": f"{web.url}/**/*.{{py,zip}}", "preset": "none", "source_code": True}
    bench.recipe(sources={"code": source}).run()
    rows = [("one #1", "src/a.py", "Apache-2.0"), ("two", "b.py", None)]
    assert bench.sql("SELECT repository, path, licence FROM corpus ORDER BY ALL") == rows
