"""The dataset card of an export: a README whose header tells `datasets.load_dataset` where the files are."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from ruamel.yaml import YAML

from curation_assets.engine.versions import Version
from curation_assets.lineage.funnel import funnel

_PRIVATE_KEYS = re.compile(r"storage_options|takedown.*|endpoint|base_url|api_key.*|headers")
_LISTED_LICENCES = 8


@dataclass(frozen=True)
class Exported:
    """One file of an export."""

    path: str
    source: str
    documents: int
    text_bytes: int
    licences: Mapping[str | None, int]


def dataset_card(version: Version, files: Sequence[Exported], schema: pl.Schema, licence: str | None) -> str:
    sources = {source: [file for file in files if file.source == source] for source in version.layouts}
    patterns = {name: f"data/{name}/train-*.{own[0].path.partition('.')[2]}" for name, own in sources.items() if own}
    everything = "all_sources" if "default" in patterns else "default"
    configs = {everything: list(patterns.values())} | {name: [pattern] for name, pattern in patterns.items()}
    features = [{"name": name, "dtype": _dtype(kind)} for name, kind in schema.items()]
    header = {
        **({"license": licence} if licence else {}),
        "task_categories": ["text-generation"],
        "configs": [
            {"config_name": name, "data_files": [{"split": "train", "path": paths}]}
            | ({"default": True} if name == everything else {})
            for name, paths in configs.items()
        ],
        "dataset_info": [{"config_name": name, "features": features} for name in configs],
    }
    source_rows = [
        [name, sum(file.documents for file in own), sum(file.text_bytes for file in own), _licences(own)]
        for name, own in sources.items()
    ]
    recipe = _yaml(shareable(version.record["recipe"]))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", recipe)), default=0))
    sections = [
        f"---\n{_yaml(header)}---",
        f"# Corpus {version.id}",
        f"{sum(file.documents for file in files):,} documents, in their final wording, made with `curate`.",
        '```python\nfrom datasets import load_dataset\n\ncorpus = load_dataset("PATH", split="train")\n'
        f'one_source = load_dataset("PATH", "{next(iter(patterns))}", split="train")\n```',
        "`metadata` holds the input's other fields as JSON, where they were exported.",
        "## Sources and licences",
        _table(["Source", "Documents", "Bytes of text", "Licences, as the documents state them"], source_rows),
        "## Funnel",
        "The documents left after each stage, and why the others were dropped.",
        *(f"### {source}\n\n{_funnel(version, source)}" for source in sources),
        "## Recipe",
        "Every setting, defaults included. Local folders, access options and takedown lists are left out.",
        f"{fence}yaml\n{recipe}{fence}",
        _table(["Library", "Version"], version.record["libraries"].items()),
    ]
    return "\n\n".join(sections) + "\n"


def shareable(value: Any) -> Any:
    """A recipe without what would tell of its author's machine, accounts, or who asked to be removed."""
    if isinstance(value, dict):
        return {k: shareable(item) for k, item in value.items() if item is not None and not _PRIVATE_KEYS.fullmatch(k)}
    if isinstance(value, list):
        return [shareable(item) for item in value]
    if isinstance(value, str) and re.match(r"[\w+:]+://", value) and not value.startswith("file:"):
        return re.sub(r"(?<=://)[^/]*@|\?[^#]*=[^#]*", "", value)
    if isinstance(value, str) and re.match(r"file:|[/~]|[A-Za-z]:[\\/]", value):
        return ".../" + re.split(r"[\\/]", value.rstrip("\\/"))[-1]
    return value


def _licences(files: Iterable[Exported]) -> str:
    counts: Counter[str] = Counter()
    for file in files:
        counts.update({name or "not stated": count for name, count in file.licences.items()})
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    listed = [f"{name[:80]} ({count:,})" for name, count in ranked[:_LISTED_LICENCES]]
    others = sum(count for _, count in ranked[_LISTED_LICENCES:])
    return ", ".join(listed + [f"others ({others:,})"] * bool(others))


def _funnel(version: Version, source: str) -> str:
    rows = [
        [level.stage, level.documents, ", ".join(f"{reason} ({count:,})" for reason, count in level.dropped.items())]
        for level in funnel(version, source)
    ]
    return _table(["Stage", "Documents left", "Dropped"], rows)


def _table(header: list[str], rows: Iterable[Sequence[Any]]) -> str:
    def cell(value: Any) -> str:
        """Licence names come from the data, so no markup in a cell may take effect."""
        if isinstance(value, int):
            return f"{value:,}"
        return re.sub(r"[\\`*<>\[\]|&!~$]|(?<!\w)_|:(?=//)", r"\\\g<0>", " ".join(str(value).split()))

    lines = [header, ["---"] * len(header), *([cell(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _dtype(kind: pl.DataType) -> str:
    return "bool" if kind == pl.Boolean else str(kind).lower() if kind.is_numeric() else "string"


def _yaml(value: Any) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.sort_base_mapping_type_on_output = False, False  # type: ignore[assignment]
    writer.representer.ignore_aliases = lambda data: True
    writer.dump(value, text)
    return text.getvalue()
