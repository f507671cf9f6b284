import csv
import gzip
import io
import zlib
from datetime import UTC, datetime

import brotli
import pytest

from curation_assets.io.compression import zstd
from curation_assets.io.records import BadRecord, DamagedFile, Document, OtherRecord, SitePolicy

HTML = b"<html><body><p>" + b"Some words. " * 50 + b"</p></body></html>"


def chunked(body):
    pieces = [body[start : start + 40] for start in range(0, len(body), 40)]
    return b"".join(b"%x;ext=1\r\n%b\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n\r\n"


def test_real_crawlers_files_give_the_right_counts_and_the_bodies_that_warcio_finds(shared, read):
    from warcio.archiveiterator import ArchiveIterator

    folder = shared / "warc"
    for name, count in list(csv.reader((folder / "html_pages.tsv").read_text().splitlines(), delimiter="\t"))[1:]:
        content = (folder / name).read_bytes()
        records = read(name.replace("/", "-"), content)
        pages = [r.content for r in records if isinstance(r, Document) and isinstance(r.content, bytes)]
        assert len(pages) == int(count), name
        assert not [record for record in records if isinstance(record, BadRecord)], name
        if pages and not name.endswith(".lz4"):
            plain = gzip.decompress(content) if name.endswith(".gz") else content
            assert set(pages) <= {record.content_stream().read() for record in ArchiveIterator(io.BytesIO(plain))}, name


def test_a_page_keeps_what_opt_outs_need(read, crawl):
    headers = "content-type: text/html;\r\n charset=koi8-r\r\nX-Robots-Tag: noai\r\nX-Robots-Tag: ccbot: noindex"
    record = crawl.response(
        HTML, "<http://a.org/x>", f"{headers}\r\nTDM-Reservation: 1", 200, "WARC-Truncated: time\r\n"
    )
    (page,) = read("a.warc", record)
    assert (page.url, page.content_type) == ("http://a.org/x", "text/html; charset=koi8-r")
    assert (page.x_robots_tag, page.tdm_reservation) == (["noai", "ccbot: noindex"], "1")
    assert (page.captured, page.fields) == (datetime(2025, 3, 4, 5, 6, 7, tzinfo=UTC), {"warc_truncated": "time"})


@pytest.mark.parametrize(
    ("headers", "payload"),
    [
        ("Transfer-Encoding: chunked", chunked(HTML)),
        ("Transfer-Encoding: chunked", HTML),
        ("Content-Encoding: gzip", gzip.compress(HTML)),
        ("Content-Encoding: GZIP\r\nTransfer-Encoding: chunked", chunked(gzip.compress(HTML))),
        ("Content-Encoding: gzip", gzip.compress(HTML)[:-8]),
        ("Content-Encoding: deflate", zlib.compress(HTML)),
        ("Content-Encoding: deflate", zlib.compress(HTML, wbits=-15)),
        ("Content-Encoding: br", brotli.compress(HTML)),
        ("Content-Encoding: zstd", zstd().compress(HTML)),
        *((f"Content-Encoding: {coding}", HTML) for coding in ("gzip", "deflate", "br", "zstd", "utf-8")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bodies_are_unpacked_whether_or_not_the_headers_are_true(read, crawl, headers, payload):
    (page,) = read("a.warc", crawl.response(payload, headers=f"Content-Type: text/html\r\n{headers}"))
    assert page.content == HTML


def test_other_records_are_counted_by_kind(read, crawl):
    records = [
        crawl.record(b"GET / HTTP/1.1\r\n\r\n", "request"),
        crawl.record(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", "revisit"),
        crawl.response(HTML, status=404),
        crawl.response(b"\x89PNG", headers="Content-Type: image/png"),
        crawl.response(b"PK", extra="WARC-Identified-Payload-Type: application/zip\r\n"),
    ]
    kinds = ["request", "revisit", "response_4xx", "response_image", "response_application"]
    assert read("a.warc", b"".join(records)) == [OtherRecord(kind) for kind in kinds]


def test_pages_without_a_type_or_after_an_interim_response(read, crawl):
    early = b"HTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\nHTTP/2 200\r\nContent-Type: text/html\r\n\r\n"
    records = crawl.response(HTML, headers="Server: x") + crawl.record(early + HTML) + crawl.record(HTML)
    assert [page.content for page in read("a.warc", records)] == [HTML] * 3


@pytest.mark.parametrize("path", ["robots.txt", "ai.txt", ".well-known/tdmrep.json"])
def test_site_policies_are_kept(read, crawl, path):
    urls = f"https://A.org:8443/{path}", f"https://a.org/blog/{path}"
    records = read("a.warc", b"".join(crawl.response(b"rules", url, "Content-Type: text/plain") for url in urls))
    assert [r[:3] for r in records if isinstance(r, SitePolicy)] == [("a.org", path.rpartition("/")[2], "rules")]


def test_wet_and_arc(read, crawl):
    (text,) = read("a.wet", crawl.record("café".encode(), "conversion", extra="Content-Type: text/plain\r\n"))
    assert text.content == "café"
    block = b"HTTP/1.0 200 OK\nContent-Type: text/html\n\n" + HTML
    for fields in (b"text/html", b"text/html 200 - - 0 a.arc"):
        arc = b"filedesc://a.arc 0.0.0.0 19990101000000 text/plain 4\n1 0\n\n"
        _, page = read(
            "a.arc", arc + b"http://a.org/a b 192.0.2.1 19990102030405 %b %d\n%b\n" % (fields, len(block), block)
        )
        assert (page.url, page.content, page.captured.day) == ("http://a.org/a b", HTML, 2)


def test_a_cut_anywhere_inside_a_record_is_reported(read, crawl):
    first, second = crawl.response(b"<p>one</p>"), crawl.response(b"<p>two</p>")
    for size in range(1, len(second) - 4):
        with pytest.raises(DamagedFile, match="truncated"):
            read("a.warc", first + second[:size])
    packed = gzip.compress(second)
    for size in range(1, len(packed)):
        with pytest.raises(DamagedFile):
            read("a.warc.gz", gzip.compress(first) + packed[:size])


def test_a_wrong_length_or_a_corrupt_body_costs_one_record(read, crawl):
    good = crawl.response(HTML)
    too_short = good.replace(b"Content-Length: ", b"Content-Length: 9\r\nX: ")
    no_length = good.replace(b"Content-Length: ", b"Content-Length: -")
    corrupt = crawl.response(
        b"\x1f\x8b\x08\x00" + b"\xff" * 50, headers="Content-Type: text/html\r\nContent-Encoding: gzip"
    )
    records = read("a.warc", too_short + good + no_length + good + corrupt + good)
    assert [(type(record), record.record) for record in records] == list(
        zip([BadRecord, Document] * 3, range(1, 7), strict=True)
    )


def test_a_file_of_another_kind_is_refused(read):
    with pytest.raises(DamagedFile, match="does not begin as a WARC"):
        read("a.warc.gz", b"<html>503 Slow Down</html>")
