"""A source's tokens a byte, for estimates before its last verdict, after which alone tokens are counted."""

from contextlib import suppress

from curation_assets.engine.asset import Asset, Node
from curation_assets.engine.planner import Planner
from curation_assets.engine.versions import Version
from curation_assets.lineage.funnel import funnel
from curation_assets.resources.errors import DamagedError

_SAMPLE_DOCUMENTS = 200
_SAMPLE_CHARACTERS = 2000


def token_rate(planner: Planner, node: Node, current: Version | None) -> float | None:
    """That of the current version if its tokenizer is the same, or else that of a sample of this node's snapshot."""
    source = node.asset.partition("/")[0]
    if (tokens := planner.graph.assets.get(f"{source}/tokens")) is None:
        return None
    with suppress(DamagedError):
        counted = current.artifacts(tokens.key) if current else []
        if current and counted and counted[0].manifest.settings == tokens.settings(None):
            last = funnel(current, source)[-1]
            if last.tokens and last.bytes:
                return last.tokens / last.bytes
    with suppress(DamagedError):
        return _sampled_rate(planner, tokens, Node(planner.graph.flows[source].layout.documents, node.snapshot))
    return None


def _sampled_rate(planner: Planner, tokens: Asset, documents: Node) -> float | None:
    from curation_assets.models.tokenizer import load_tokenizer

    arguments = tokens.arguments["arguments"]
    tokenizer = arguments["tokenizer"]
    if isinstance(tokenizer, Asset):  # The recipe trains it, after the last verdict.
        tokenizer = planner.artifact(Node(tokenizer.key))
    part = next((part for part in planner.built(*documents).parts.values() if part.stats["kept"]), None)
    if tokenizer is None or part is None:
        return None
    texts = planner.store.read(part.tables["text"])["text"].drop_nulls()
    texts = texts.gather_every(1 + len(texts) // _SAMPLE_DOCUMENTS).str.head(_SAMPLE_CHARACTERS)
    ids, _ = load_tokenizer(tokenizer, arguments["framing"].end_of_text).encode(texts)
    return (len(ids) - len(texts)) / max(1, int(texts.str.len_bytes().sum()))  # Without the end-of-text tokens.
