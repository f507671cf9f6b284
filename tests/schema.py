"""Every key of the recipe, with values to try. It is read off the schema, so a new setting is tested unasked."""

from typing import Literal, NamedTuple, get_args, get_origin

import fasttext

from curation_assets.recipe.reference import blocks_in
from curation_assets.recipe.schema import recipe_model
from tests.embedding_model import write_embedding_model
from tests.prose import prose

QUESTION = (
    "If a train leaves the northern depot at nine and covers forty miles each hour, when does it reach the coast?"
)
ENDPOINT = {"url": "http://127.0.0.1:9/v1"}
EXAMPLES = {"positives": "good.jsonl", "negatives": "bad.jsonl"}
KINDS = {
    "fasttext": [
        EXAMPLES,
        EXAMPLES | {"negatives": "web"},
        {"classes": {"a": "good.jsonl", "b": "bad.jsonl"}},
        {"model": "model.bin"},
    ],
    "embedding": [EXAMPLES, EXAMPLES | {"negatives": "web"}, {"classes": {"a": "good.jsonl", "b": "bad.jsonl"}}],
    "perplexity": [{"reference": "good.jsonl"}, {"reference": "web"}],
    "llm": [
        {"model": "m", "endpoint": ENDPOINT, "sample": "web"},
        {"model": "m", "endpoint": ENDPOINT, "sample": "good.jsonl"},
        {"model": "m", "endpoint": ENDPOINT, "sample": "web", "classes": {"a": "One.", "b": "Two."}},
    ],
    "transformer": [{"model": "embedder"}],
}
W = "sources.web."
SCORED = {"classifiers.c": {"kind": "fasttext", **EXAMPLES}}
SIGNAL = {W + "signals.x": {"function": "mine.py:size"}}
PHASES = {"mixture.tokens": 3000, "mixture.max_epochs": 99}

# For the keys at or below a name: the other keys without which they mean nothing. Any one set may do.
CONTEXTS = {
    W + "cap": [{W + "cap.documents": 3}, {W + "cap": {"documents": 3, "signal": "stars"}}],
    W + "transforms": [{W + "transforms.x": {"function": "mine.py:shout"}}, {W + "transforms.x": {"pattern": "e"}}],
    W + "signals": [SIGNAL],
    W + "join": [{W + "join.x": {"path": "scores.jsonl"}}],
    W + "dedup.before_rules": [{W + "rules": {"min_words": 3}}],
    W + "dedup.near": [{}, {W + "dedup.near": {"bands": 3, "rows": 3}}, {W + "dedup.near": {"verify": False}}],
    W + "dedup.repositories": [
        {W + "dedup.repositories": {"field": "repository"} | more} for more in ({}, {"bands": 3, "rows": 3})
    ],
    W + "dedup.semantic": [{W + "dedup.semantic": {}, "embeddings.model": "embedder"}],
    W + "language": [
        {W + "language": {"keep": ["en"]}},
        {W + "language": {"keep": ["en"], "model": "model.bin"}, W + "rules.clean.min_words": 2},
    ],
    W + "rules": [
        {},
        {
            W + "language": {"keep": ["en"]},
            W + "rules": {"min_stop_words": 2, "min_usefulness": 0.01, "min_sentences": 1},
        },
    ],
    W + "rules.clean": [{W + "rules.clean": {"min_words": 2}}],
    W + "rules.word_lists": [{W + "rules.word_lists.x": {"path": "words.txt"}}],
    W + "licences": [{W + "licences": {"allow": ["MIT"], "field": "license"}}],
    W + "urls": [{W + "urls": {"domains": ["site1.example"], "soft_words": ["site", "x"]}}],
    W + "quality": [
        SIGNAL | {W + "quality": {"signal": "x", "keep_top": 0.7}},
        SCORED
        | {"classifiers.d": {"kind": "fasttext", **EXAMPLES}, W + "quality": {"classifier": "c", "min_score": 0.1}},
        SIGNAL | {W + "quality": {"signal": ["x", "extracted_bytes"], "buckets": {"high": 0.5, "low": 1}}},
        {
            "classifiers.c": {"kind": "perplexity", "reference": "good.jsonl"},
            W + "quality": {"classifier": "c", "max_perplexity": 1e9},
        },
    ],
    W + "classify": [{"classifiers.c": {"kind": "fasttext", **KINDS["fasttext"][2]}}],
    W + "toxicity": [SCORED | {"classifiers.d": {"kind": "fasttext", **EXAMPLES}, W + "toxicity": {"classifier": "c"}}],
    W + "rephrase": [
        {
            "sources.web": {"preset": "none", "rephrase": {"model": "m", "endpoint": ENDPOINT, "source": "notes"}},
            "sources.other": {"from": "notes", "preset": "none"},
        }
    ],
    W + "from": [
        {"sources.web": {"preset": "none", "from": "notes"}, "sources.other": {"from": "notes", "preset": "none"}}
    ],
    W + "extract": [{}, {W + "extract.engine": "trafilatura"}, {W + "extract.engine": "resiliparse"}],
    W + "fill_in_middle": [{"tokenizer.name": "own", "tokenizers.own": {"vocabulary": 512}, W + "fill_in_middle": {}}],
    W + "synthetic": [{"mixture": {"tokens": 3000, "max_synthetic": 0.5}}],
    "embeddings": [{W + "dedup.semantic": {}, "embeddings.model": "embedder"}],
    "tokenizer": [
        {"tokenizers.own": {"vocabulary": 512}},
        {"tokenizer.name": "own", "tokenizers.own": {"vocabulary": 512}, W + "fill_in_middle": {}},
    ],
    "tokenizers": [{"tokenizer.name": "x", "tokenizers.x": {"vocabulary": 512}}],
    "mixture": [
        PHASES,
        {"mixture": {"parameters": 100}},
        {"mixture": {}},
        SIGNAL | PHASES | {"mixture.slices": {"long": "x > 300"}, W + "dedup": {}},
    ],
    "mixture.quality_curve": [SIGNAL | PHASES | {"mixture.quality_curve": {"signal": "x", "sources": ["web"]}}],
    "mixture.phases": [
        {
            "mixture": {"max_epochs": 99, "phases": [{"name": "one", "tokens": 2000}]},
            "shards": {"format": "parquet", "sequence_length": 64},
        },
        PHASES | {"mixture.phases": [{"name": "one", "share": 0.5}, {"name": "last", "share": 0.5}]},
    ],
    "mixture.validation": [{"mixture.validation": {"share": 0.2}}],
    "shards": [{"shards": {}}, {"shards": {"sequence_length": 64, "format": "parquet"}}],
    "decontaminate": [{"decontaminate.benchmarks.x": {"path": "quiz.jsonl"}}],
    "decontaminate.paraphrases": [
        {"decontaminate.benchmarks.x": {"path": "quiz.jsonl"}, "embeddings.model": "embedder"}
    ],
}

# Values for the keys that take text, by the end of their name.
TEXTS = {
    "preset": ["web", "gopher", "none"],
    "drop_if": [{"dull": "stars = 0"}, {"popular": "stars > 3"}],
    "replacements": [{"email": "x@y.z"}],
    "phone_regions": [["FR"]],
    "repository_field": ["license"],
    "path_field": ["id"],
    "by": ["stars"],
    "cap.signal": ["stars", "extracted_bytes"],
    "files": [["words.txt"]],
    "function": ["mine.py:other"],
    "pattern": ["a"],
    "replacement": ["E"],
    "signals.x.columns": [{"one": "int"}],
    "join.x.path": ["more_scores.jsonl"],
    "column": ["other_id"],
    "columns": [[]],
    "field": ["stars"],
    "against": [["notes"]],
    "language.model": ["model.bin"],
    "keep": [["en", "de"]],
    "min_score_by_language": [{"en": 0.1}],
    "by_language": [{"en": {"min_words": 7}}],
    "limits": [["min_score"]],
    "fallback": [{"min_words": 7}],
    "stop_words": [{"en": ["the", "a"]}],
    "phrases": [["by sea"]],
    "patterns": [["sea"]],
    "notices": [["sea"]],
    "cut": [["sea"]],
    "cut_from_short_lines": [["sea"]],
    "start_after": ["sea"],
    "stop_at": ["sea"],
    "word_lists.x.path": ["more_words.txt"],
    "licences.allow": [["MIT", "Apache-2.0"]],
    "agents": [["Somebot"]],
    "blocklists": [["domains.txt"]],
    "domains": [["site2.example"]],
    "urls.allow": [["site1.example"]],
    "words": [["site1"]],
    "soft_words": [["example", "site1"]],
    "substrings": [["te1"]],
    "classifier": ["d"],
    "quality.signal": ["extracted_bytes"],
    "per": [["domain"]],
    "buckets": [{"high": 0.3, "low": 1}],
    "keep_buckets": [["high"]],
    "classify": [["c"]],
    "model": ["other.bin"],
    "embeddings.model": ["other_embedder"],
    "parameters": [{"top_p": 0.5}],
    "source": ["other"],
    "where": ["id > 'a'"],
    "prompt": ["Say: {text}\nScore: N"],
    "web.path": ["web/{snapshot}/a.jsonl"],
    "from": ["other"],
    "snapshots": [["one"]],
    "web.format": ["jsonl"],
    "text_field": ["license"],
    "html_field": ["text"],
    "id_field": ["stars"],
    "url_field": ["id"],
    "engine": ["resiliparse"],
    "file": ["other.onnx"],
    "embeddings.prefix": ["query: "],
    "tokenizer.name": ["bytes", "own"],
    "end_of_text": ["<|file_sep|>"],
    "tokenizer.fill_in_middle": [["<|fim_suffix|>", "<|fim_prefix|>", "<|fim_middle|>"]],
    "special_tokens": [["<|x|>"]],
    "weights": [{"web": 0.9, "notes": 0.1}],
    "pools": [{"web": ["stars"]}],
    "slices": [{"web_best": "stars > 2"}],
    "upsample": [{"2": 3}],
    "quality_curve.signal": ["extracted_bytes"],
    "sources": [["web", "notes"]],
    "phases.0.name": ["two"],
    "phases.0.share": [0.5004],  # Shares must add up, to within a token for each phase.
    "shards.format": ["megatron", "parquet"],
    "benchmarks.x.path": ["good.jsonl"],
    "fields": [["question"]],
    "snapshot": ["two"],
    "positives": ["notes"],
    "negatives": ["notes"],
    "label": ["a", "b"],
    "classes": [{"a": "bad.jsonl", "b": "good.jsonl"}, {"a": "Three.", "b": "Two."}],
    "sample": ["notes"],
    "scale": [[1, 5]],
    "reference": ["bad.jsonl"],
    "takedown.urls": [["https://site1.example/1"]],
    "ids": [["d3"]],
    "texts": [[QUESTION]],
    "plugins": [["plugin.py"]],
}
NUMBERS = {bool: [True, False], int: [3, 40, 2, 128, 1000, 70_000], float: [0.6, 0.25, 0.95, 3.0, 1.0, 1e7]}


class Setting(NamedTuple):
    key: str
    kind: str | None
    """Of a classifier."""
    annotation: object

    def __str__(self):
        return f"{self.key} ({self.kind})" if self.kind else self.key

    @property
    def values(self):
        ends = [end for end in TEXTS if f".{self.key}".endswith(f".{end}")]
        return [value for end in sorted(ends, key=len, reverse=True) for value in TEXTS[end]] + _plain(self.annotation)

    @property
    def contexts(self):
        if self.kind:
            used = {"embeddings.model": "embedder", W + "rules.min_words": 3}
            return [used | {"classifiers.x": {"kind": self.kind, **keys}} for keys in KINDS[self.kind]]
        names = [name for name in CONTEXTS if f"{self.key}.".startswith(f"{name}.")]
        block = self.key.rpartition(".")[0]
        switched_on = {block: {}} if block.startswith(W) else {}
        found = CONTEXTS[max(names, key=len)] if names else [{}]
        return [own if any(_overlap(key, block) for key in own) else own | switched_on for own in found]


def _overlap(first, second):
    return f"{first}.".startswith(f"{second}.") or f"{second}.".startswith(f"{first}.")


def _plain(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    found = NUMBERS.get(annotation, []) if isinstance(annotation, type) else []
    inner = [value for member in get_args(annotation) for value in _plain(member)]
    is_list = get_origin(annotation) in (list, tuple, frozenset, set)
    return found + ([[value] for value in inner] if is_list else [] if get_origin(annotation) is dict else inner)


def settings(model=None, path="", kind=None):
    for name, field in (model or recipe_model()).model_fields.items():
        key = f"{path}.{field.alias or name}".lstrip(".")
        below = blocks_in(field.annotation, key)
        for block, where in below:
            where = where.replace("sources.NAME", "sources.web").replace("NAME", "x").replace("[]", ".0")
            own = get_args(block.model_fields["kind"].annotation)[0] if "kind" in block.model_fields else kind
            yield from settings(block, where, own)
        if name != "kind" and (not below or name == "against"):
            yield Setting(key, kind, field.annotation)


def edited(recipe, changes):
    """A copy of the recipe with values put at dotted keys."""

    def put(block, names, value):
        if not names:
            return value
        if isinstance(block, list):
            return [put(block[0], names[1:], value), *block[1:]]
        block = block if isinstance(block, dict) else {}
        return block | {names[0]: put(block.get(names[0]), names[1:], value)}

    for key, value in changes.items():
        recipe = put(recipe, key.split("."), value)
    return recipe


def write_side_files(bench):
    """All that the contexts and values name."""
    code = "def size(text): return len(text)\ndef shout(text): return text.upper()\ndef other(text): return text[1:]"
    files = {
        "good.jsonl": [prose(n, 3) for n in range(100, 140)],
        "bad.jsonl": [f"Buy {n} cheap things now, and {prose(n, 1)}" for n in range(40)],
        "quiz.jsonl": [{"question": QUESTION, "answer": "At noon."}],
        "scores.jsonl": [
            {"id": f"d{n}", "other_id": f"d{n + 1}", "url": f"site0.example/{n}", "score": n} for n in range(9)
        ],
        "more_scores.jsonl": [{"id": "d1", "score": 1}],
        "words.txt": "sea\n",
        "more_words.txt": "key\n",
        "domains.txt": "site0.example\n",
        "mine.py": code,
        "plugin.py": "from curation_assets.plugins import *\nEXTRACTORS.add('mine', EXTRACTORS['blocks'])",
    }
    for name, content in files.items():
        bench.write(name, content)
    lines = bench.write("lines.txt", "__label__en the sea\n__label__de das Meer\n")
    for name, size in ("model.bin", 2), ("other.bin", 3):
        fasttext.train_supervised(str(lines), dim=size, thread=1, verbose=0).save_model(str(bench.path / name))
    for name, count in ("embedder", 20), ("other_embedder", 10):
        write_embedding_model(bench.path / name, [prose(n) for n in range(count)])
        bench.write(f"{name}/onnx/model_quantized.onnx", (bench.path / name / "model.onnx").read_bytes())
    bench.write("embedder/other.onnx", "not read while planning")
