"""MediaWiki's XML dumps. A document is an article, at its last revision. Redirects and other pages are counted."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from curation_assets.io.readers.reader import READERS, Input, Reader
from curation_assets.io.readers.xml import PROLOGUE, xml_records
from curation_assets.io.records import BadRecord, DamagedFile, Document, OtherRecord, Record
from curation_assets.io.wikitext import TooComplex, Wiki

MAX_PAGE_CHARACTERS = 2**22
"""MediaWiki itself accepts half as much."""
# Wikimedia's wikis moved to version 4.0 on this day. Wikinews has terms of its own, and other wikis state none.
_SHARE_ALIKE = re.compile(
    r"//[\w.-]+\.(?:wikipedia|wikibooks|wikiquote|wikisource|wikiversity|wikivoyage|wiktionary)\.org/"
)
_VERSION_4_SINCE = "2023-06-07"


def read_wikipedia(file: Input) -> Iterator[Record]:
    records = xml_records(file.stream, ["siteinfo", "page"])
    if next(records)[0] != "mediawiki":
        raise DamagedFile("it is not a MediaWiki dump")
    wiki, home, number = Wiki({}), "", 0
    for tag, page in records:
        if tag == "siteinfo":
            names = {path.partition("=")[2]: name for path, name in page.items() if "namespace=" in path}
            wiki, home = Wiki(names), page.get("base", "").rpartition("/")[0]
            continue
        number += 1
        title, source, edited = (page.get(path, "") for path in ("title", "revision/text", "revision/timestamp"))
        if "redirect" in page or source[:9].upper() == "#REDIRECT":
            yield OtherRecord("redirect")
        elif not wiki.is_article(title, page.get("ns")) or page.get("revision/model", "wikitext") != "wikitext":
            yield OtherRecord("other_page")
        else:
            id, url = page.get("id"), f"{home}/{quote(title.replace(' ', '_'), '/:(),!;@$*')}" if home else None
            fields = {"title": title, "edited": edited or None}
            if _SHARE_ALIKE.search(f"{home}/"):
                fields["licence"] = "CC-BY-SA-4.0" if edited >= _VERSION_4_SINCE else "CC-BY-SA-3.0"
            try:
                if len(source) > MAX_PAGE_CHARACTERS:
                    raise TooComplex(f"it is longer than the limit of {MAX_PAGE_CHARACTERS:,} characters")
                text = wiki.markdown(source, title)
                yield Document(number, text and f"# {title}\n\n{text}", id, url, fields)
            except TooComplex as error:
                yield BadRecord(number, "too_large", str(error), id, url)


READERS.add(
    "wikipedia",
    Reader(read_wikipedia, magic=PROLOGUE + rb"<mediawiki\b", holds_many=True, version=2, libraries=("turbohtml",)),
)
