"""Recall of personal data and secrets on material that played no part in writing the patterns.

    pip install faker detect-secrets
    python benchmarks/personal_data.py FOLDER_OF_SOURCE_CODE [--show N]

`--show` prints N random finds of each kind in their context, from which precision is judged.
"""

import argparse
import base64
import os
import random
import string
import uuid
from pathlib import Path

import polars as pl
from detect_secrets.plugins.keyword import KeywordDetector
from faker import Faker

from curation_assets.cli.output import print_table
from curation_assets.text.pii.spans import EVERYTHING, Masking, find_spans

DATA = Path(os.environ.get("CURATE_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data"
CODE = Masking(("email", "ip", "secret"), examples=False)
SUFFIXES = {".py", ".js", ".ts", ".json", ".yml", ".yaml", ".xml", ".md", ".rst", ".txt", ".sh", ".cfg", ".toml"}
LOCALES = ("en_US", "en_GB", "en_AU", "en_IN", "de_DE", "fr_FR", "ja_JP", "es_ES", "pt_BR", "ru_RU", "zh_CN", "fa_IR")
PLANTED = 1200


def web_texts():
    """The patterns were written with the even rows in view."""
    return pl.read_parquet(DATA / "topics/web.parquet")["text"].gather_every(2, offset=1)


def source_files(folder):
    paths = sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES and path.is_file())
    texts = (path.read_text(errors="replace") for path in paths)
    return pl.Series([text for text in texts if max(map(len, text.split("\n"))) <= 1000])


def recall(cases, masking=EVERYTHING):
    """The share of (before, value, after) in which one find covers all of the value."""
    spans = find_spans(pl.Series(["".join(case) for case in cases]), masking)
    covered = {
        row
        for row, start, end, _ in spans.iter_rows()
        if start <= len(cases[row][0].encode()) and len("".join(cases[row][:2]).encode()) <= end
    }
    return len(covered) / len(cases)


def planted_in_web_text(texts, generator):
    """Faker's values in twelve locales, each put between two words of a real page."""
    Faker.seed(0)
    fakers = [Faker(locale) for locale in LOCALES]
    kinds = {
        "email": ("", lambda faker: faker.email(safe=False)),
        'phone, after "Tel."': ("Tel. ", lambda faker: faker.phone_number()),
        "phone, unannounced": ("", lambda faker: faker.phone_number()),
        "ip, version 4": ("", lambda faker: faker.ipv4_public()),
        "ssn": ("", lambda _: fakers[0].ssn()),
        "card, unannounced": ("", lambda _: fakers[0].credit_card_number()),
        'card, after "card"': ("card ", lambda _: fakers[0].credit_card_number()),
        "iban": ("", lambda _: generator.choice([fakers[1], *fakers[4:6], fakers[7]]).iban()),
    }
    rows = []
    for kind, (label, make) in kinds.items():
        cases = []
        for text in texts.sample(PLANTED, seed=0):
            words = text.split(" ")
            at = generator.randrange(len(words))
            before, after = " ".join(words[:at])[-200:], " ".join(words[at:])[:200]
            cases.append((f"{before} {label}", make(generator.choice(fakers)), f" {after}"))
        rows.append([kind, len(cases), recall(cases)])
    print_table(["planted in web text", "values", "recall"], rows)


def planted_in_source_code(files, generator):
    """detect-secrets finds the strings that real code gives to names of secrets, and a new key replaces each."""
    lines = sorted({line for text in files for line in text.split("\n") if len(line) < 200})
    detector = KeywordDetector()
    slots = [line.rpartition(value) for line in lines for value in list(detector.analyze_string(line))[:1]]

    def drawn(alphabet, length):
        return lambda: "".join(generator.choices(alphabet, k=length))

    forms = {
        "32 letters and digits": drawn(string.ascii_letters + string.digits, 32),
        "32 in lower case": drawn(string.ascii_lowercase + string.digits, 32),
        "16 in lower case": drawn(string.ascii_lowercase + string.digits, 16),
        "40 hexadecimal": drawn(string.hexdigits[:16], 40),
        "base64": lambda: base64.b64encode(generator.randbytes(32)).decode(),
        "UUID": lambda: str(uuid.UUID(int=generator.getrandbits(128))),
        "20 with symbols": drawn(string.ascii_letters + string.digits + "!@#$%^&*()_+", 20),
    }
    rows = [
        [form, len(slots), recall([(before, make(), after) for before, _, after in slots], CODE)]
        for form, make in forms.items()
    ]
    print_table(["key planted in source code", "lines", "recall"], rows)


def finds(name, texts, masking, shown):
    spans = find_spans(texts, masking)
    print(f"{name}: {len(texts):,} documents, of which {spans['row'].n_unique():,} have finds")
    for (kind,), own in spans.group_by("kind", maintain_order=True):
        # One find a document, so that one long list does not decide the figure.
        each = own.sample(fraction=1, shuffle=True, seed=0).unique("row", keep="first", maintain_order=True)
        print(f"  {kind}: {len(own):,} finds in {len(each):,} documents")
        for row, start, end, _ in each.head(shown).iter_rows():
            text = texts[row].encode()
            pieces = text[max(start - 35, 0) : start], text[start:end][:45], text[end : end + 10]
            print("   ", repr(b"%b[[%b]]%b" % pieces)[2:-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code", type=Path)
    parser.add_argument("--show", type=int, default=0)
    given = parser.parse_args()
    pages, files = web_texts(), source_files(given.code)
    planted_in_web_text(pages, random.Random(0))
    planted_in_source_code(files, random.Random(0))
    finds("web", pages, EVERYTHING, given.show)
    finds("code", files, CODE, given.show)
