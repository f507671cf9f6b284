"""Stores trust an address, so a stage whose output changes must get a new one by raising its version.

After doing so, record the new results with: CURATE_RECORD_GOLDEN=1 pytest tests/test_golden.py
"""

import gzip
import json
import os
from importlib import metadata
from pathlib import Path

from curation_assets.sample.writing import sample_files
from curation_assets.text.unicode import text_versions
from tests.prose import prose

GOLDEN = Path(__file__).with_name("golden.json")
LIBRARIES = "duckdb numpy phonenumbers polars protego pycld2 python-stdnum resiliparse tokenizers trafilatura turbohtml"


def project(bench):
    """Every stage that trains no model, since training may round differently on another processor."""
    for name, content in sample_files().items():
        bench.write(name.removesuffix(".gz"), gzip.decompress(content) if name.endswith(".gz") else content)
    shared = "\nEach of our letters goes by sea."
    bench.write("texts.jsonl", [{"text": prose(n % 9, 6 + n) + shared, "license": "MIT"} for n in range(12)])
    crawl, texts = {"path": "crawl/2025-01/*.warc"}, {"path": "texts.jsonl", "language": {"model": "builtin"}}
    repeats = {"url": True, "lines": {"max_count": 3}, "passages": True}
    sources = {
        "web": crawl | {"urls": {"domains": ["casino.example"]}},
        "trafilatura": crawl | {"preset": "fineweb", "language": False},
        "resiliparse": crawl | {"preset": "none", "extract": {"engine": "resiliparse"}},
        "code": {"from": "resiliparse", "preset": "code", "dedup": False},
        "repeats": texts | {"preset": "llama3", "dedup": repeats, "licences": {"allow": ["MIT"], "field": "license"}},
        "signals": texts | {"preset": "redpajama2"},
    }
    return bench.recipe(
        sources=sources,
        decontaminate={"benchmarks": {"sums": "evals/sums.jsonl"}},
        takedown={"urls": ["https://diary.example.net/allotment-year"]},
        tokenizer="bytes",
        mixture={"tokens": 20000, "validation": {"share": 0.1}},
        shards=True,
    )


def test_no_stage_s_output_changes_without_a_new_version(bench):
    libraries = {name: metadata.version(name) for name in LIBRARIES.split()} | text_versions()
    golden = json.loads(GOLDEN.read_text())
    manifests = {str(node): built.artifact.manifest for node, built in project(bench).run().results.items()}
    found = {name: f"{manifest.address[:12]} {manifest.digest[:12]}" for name, manifest in sorted(manifests.items())}

    same_address = [name for name, result in found.items() if golden["assets"].get(name, "")[:12] == result[:12]]
    assert [name for name in same_address if found[name] != golden["assets"][name]] == [], "raise their versions"
    if os.environ.get("CURATE_RECORD_GOLDEN"):
        GOLDEN.write_text(json.dumps({"libraries": libraries, "assets": found}, indent=1) + "\n")
    # Other libraries rightly move addresses. A result that changes under its old address is a fault with any.
    if libraries == golden["libraries"]:
        assert found == json.loads(GOLDEN.read_text())["assets"], "addresses changed: record the new results"
