import gzip
import html
import io
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zlib import crc32

import pytest

from curation_assets.io import retries
from curation_assets.io.examples import find_files
from curation_assets.io.fields import FieldNames
from curation_assets.io.files import open_file
from curation_assets.io.formats import format_of, read_file, sniff


@pytest.fixture
def read(tmp_path):
    """Save bytes under a name, and return the records read from that file."""

    def read(name, content, **names):
        (tmp_path / name).write_bytes(content)
        with open_file(find_files(tmp_path / name)[0]) as stream:
            return list(read_file(stream, format_of(name) or sniff(stream, "text", name), FieldNames(**names)))

    return read


class Crawl:
    """Writes WARC records."""

    @staticmethod
    def record(block, kind="response", url="http://example.org/", extra=""):
        header = (
            f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: 2025-03-04T05:06:07Z\r\n"
            f"WARC-Record-ID: <urn:test:{crc32(url.encode())}>\r\n{extra}Content-Length: {len(block)}\r\n\r\n"
        )
        return header.encode() + block + b"\r\n\r\n"

    @classmethod
    def response(cls, body, url="http://example.org/", headers="Content-Type: text/html", status=200, extra=""):
        return cls.record(f"HTTP/1.1 {status} X\r\n{headers}\r\n\r\n".encode() + body, url=url, extra=extra)

    @staticmethod
    def html(topic):
        sentences = " ".join(f"This is sentence {n} of a long article about {topic}, and it goes on." for n in range(8))
        return f"<html><body><article><h1>{topic}</h1><p>{sentences}</p></article></body></html>".encode()

    @classmethod
    def of(cls, *topics):
        return b"".join(gzip.compress(cls.response(cls.html(t), f"http://example.org/{t}"), mtime=0) for t in topics)


@pytest.fixture
def crawl():
    return Crawl


class Files:
    """Writes archives, PDFs and dumps."""

    @staticmethod
    def zip(files):
        saved = io.BytesIO()
        with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED * (name != "mimetype"))
        return saved.getvalue()

    @staticmethod
    def tar(files):
        saved = io.BytesIO()
        with tarfile.open(fileobj=saved, mode="w") as archive:
            for name, content in files.items():
                entry, content = tarfile.TarInfo(name), content.encode() if isinstance(content, str) else content
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
        return saved.getvalue()

    @staticmethod
    def pdf(*pages, trailer=""):
        """A page is its drawing commands, or a list of (x, distance from the top, text, size), in 10-point Courier."""
        font = "<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding<</Differences[1/fi]>>>>"
        kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
        objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
        for page in pages:
            if not isinstance(page, str):
                lines = ((*line, 10)[:4] for line in page)
                page = "\n".join(f"BT /F {size} Tf {x} {792 - y} Td ({text}) Tj ET" for x, y, text, size in lines)
            fonts = f"/F {font}/P<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>"
            box = f"/MediaBox[0 0 612 792]/Resources<</Font<<{fonts}>>>>"
            objects.append(f"<</Type/Page/Parent 2 0 R{box}/Contents {len(objects) + 2} 0 R>>")
            objects.append(f"<</Length {len(page)}>>stream\n{page}\nendstream")
        body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
        for number, content in enumerate(objects, 1):
            index += f"{len(body):010} 00000 n \n"
            body += f"{number} 0 obj\n{content}\nendobj\n"
        end = f"trailer<</Root 1 0 R/Size {len(objects) + 1}{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
        return (body + index + end).encode("latin-1")

    @staticmethod
    def wiki(*pages):
        """Each page is a title, a namespace and one or more revisions."""
        site = '<base>https://de.wikipedia.org/wiki/Start</base><namespaces><namespace key="14">Kategorie</namespace>'
        xml = f"<mediawiki><siteinfo>{site}</namespaces></siteinfo>"
        for number, (title, namespace, *texts) in enumerate(pages, 1):
            edit = "<revision><id>9</id><timestamp>2024-01-01T00:00:00Z</timestamp><text>{}</text></revision>"
            revisions = "".join(edit.format(html.escape(text)) for text in texts)
            xml += f"<page><title>{title}</title><ns>{namespace}</ns><id>{number}</id>{revisions}</page>\n"
        return f"{xml}</mediawiki>".encode()

    @staticmethod
    def posts(*posts):
        rows = (" ".join(f'{name}="{html.escape(str(value))}"' for name, value in post.items()) for post in posts)
        rows = "".join(f"  <row {row} />\r\n" for row in rows)
        return f'\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n<posts>\r\n{rows}</posts>'.encode()

    @classmethod
    def epub(cls, **more):
        items = '<item id="b" href="two%20b.xhtml"/><item id="a" href="one.xhtml"/>'
        order = '<itemref idref="a"/><itemref idref="b"/>'
        files = {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="book/all.opf"/></container>',
            "book/all.opf": f"<package><manifest>{items}</manifest><spine>{order}</spine></package>",
            "book/two b.xhtml": "<html><head><title>Tab</title><style>p {}</style></head><body><p>The énd.</p>",
            "book/one.xhtml": "<html><head><title/></head><body><h1>One</h1><p>It <i>began</i>.</p></body></html>",
        }
        return cls.zip(files | more)


@pytest.fixture
def files():
    return Files


@pytest.fixture
def pauses(monkeypatch):
    """The waits between retries, which are noted and not sat out."""
    waited = []
    monkeypatch.setattr(retries, "sleep", waited.append)
    return waited


class _Handler(SimpleHTTPRequestHandler):
    """Serves a folder with ranges and ETags. `server.faults` says what goes wrong with the next requests."""

    def do_GET(self):
        server, path = self.server, Path(self.translate_path(self.path))
        server.requests.append((self.path, self.headers))
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int):
            return self.send_error(fault)
        if isinstance(fault, tuple):
            self.send_response(fault[0])
            for header in fault[1].items():
                self.send_header(*header)
            return self.end_headers()
        if isinstance(fault, dict):
            self.send_response(302)
            self.send_header("Location", fault["to"])
            return self.end_headers()
        if callable(fault):
            fault()
        if not path.is_file():
            return super().do_GET()
        content = path.read_bytes()
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0]) if server.ranges else 0
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        if server.etags:
            self.send_header("ETag", f'"{crc32(content)}"')
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start : (start + len(content)) // 2 if fault == "hang up" else None])
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), lambda *call: _Handler(*call, directory=str(folder))) as server:
        server.folder, server.url = folder, f"http://127.0.0.1:{server.server_port}"
        server.requests, server.faults, server.ranges, server.etags = [], [], True, True
        server.handle_error = lambda *_: None  # Clients hang up once they have seen the headers.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """An S3 server on loopback with the bucket `corpus`. Clients get dummy keys, so they look nowhere else."""
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends
    from moto.server import ThreadedMotoServer
    from s3fs import S3FileSystem

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "no_proxy": "127.0.0.1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    backend.create_bucket("corpus", "us-east-1")
    server.put = lambda key, content: backend.put_object("corpus", key, content)
    yield server
    S3FileSystem.clear_instance_cache()
    backend.reset()
    server.stop()
