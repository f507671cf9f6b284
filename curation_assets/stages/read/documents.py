"""The `documents` asset: every input document of a snapshot, read once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from curation_assets.engine.artifact import Output, Part, Stats, total
from curation_assets.engine.asset import PerSnapshot, Unhashed
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Earlier, Job
from curation_assets.engine.keys import Offsets, source_offset
from curation_assets.engine.parts import Parts
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.io.extractors import EXTRACTORS
from curation_assets.io.files import SourceFile, is_url
from curation_assets.io.formats import load_readers, readers_digest
from curation_assets.io.listing import holds_robots, sampled
from curation_assets.io.readers.reader import ReadOptions
from curation_assets.io.servers.common_crawl import CONNECTIONS, is_crawl
from curation_assets.recipe.extract import Extract
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.resources.workers import TaskLimit
from curation_assets.stages.read.derived import derive_documents
from curation_assets.stages.read.faults import CHECKS, TIMED_OUT, checks, judge_snapshot
from curation_assets.stages.read.groups import EarlierGroup, labels_of, with_files
from curation_assets.stages.read.offsets import file_offsets
from curation_assets.stages.read.parts import EXTRA_COLUMNS, PartWriter, part_prefix
from curation_assets.stages.read.reading import Context, PieceReader
from curation_assets.stages.read.rephrasing import declare_rephrased
from curation_assets.stages.read.settings import Allow, Reading
from curation_assets.stages.read.snapshots import ONLY_SNAPSHOT
from curation_assets.stages.read.tasks import Piece, Task, divide, pieces_of
from curation_assets.stages.read.watchdog import ChildWatchdog, Watchdog
from curation_assets.takedowns.erasure import Erasure

# With the stages, and so before any plug-in, whose own registrations are recorded as it is imported.
load_readers()

_SHOWN = {
    "format",
    "text_field",
    "html_field",
    "id_field",
    "url_field",
    "quoted",
    "pdfs",
    "source_code",
    "sample",
    "page_timeout",
}


@dataclass(frozen=True)
class Inputs:
    """What enters a snapshot's address, and not those of its tasks."""

    files: dict[str, str]
    placement: str
    """A digest of the files' readers, key offsets and repositories. Files that are not read can change those."""
    sizes: Stats
    allow: Allow
    page_timeout: float
    erasure: Erasure
    pieces: list[Piece] = field(compare=False)


@source_stage(Stage.READ)
def read_source(flow: Flow) -> None:
    source, graph = flow.settings(Reading), flow.graph
    if source.from_source:
        derive_documents(flow, source)
    if source.path is None:
        declare_rephrased(flow)
        return
    offsets = file_offsets(graph)[flow.name]
    found = graph.listings[flow.name] or {ONLY_SNAPSHOT: []}
    erasure = Erasure.of(graph.store)
    inputs = {name: _inputs(flow, source, name, files, offsets.get(name), erasure) for name, files in found.items()}
    arguments = {
        "inputs": PerSnapshot(inputs),
        "options": source.read_options,
        "extract": source.extract,
        "extractor": EXTRACTORS[source.extract.engine].fingerprint(source.extract),
        "source": Unhashed(source),
    }
    shown = {
        "files": PerSnapshot(
            {name: {file: content[:8] for file, content in its.files.items()} for name, its in inputs.items()}
        ),
        **source.model_dump(include=_SHOWN),
        **{"extract": source.extract, "extractor": arguments["extractor"], "allow": source.allow},
        **({"erased": erasure.name[:8]} if erasure.name else {}),
    }
    flow.read(
        documents, arguments, snapshots=list(inputs), columns=list(EXTRA_COLUMNS), version=4, shown=shown, checks=CHECKS
    )


def _inputs(
    flow: Flow, source: Reading, snapshot: str, files: Sequence[SourceFile], offsets: Offsets | None, erasure: Erasure
) -> Inputs:
    chosen = sampled(list(files), source.sample)
    offset_of = {} if offsets is None else dict(zip((file.name for file in files), offsets.tolist(), strict=True))
    named = snapshot if "{snapshot}" in (source.path or "") else None
    found = pieces_of(chosen, source.read_options, flow.graph.fingerprints, named, source.storage_options)
    pieces = [piece._replace(offset=offset_of[piece.file.name]) for piece in found]
    placement = digest(
        sum(piece.offset for piece in pieces) % 2**63,
        sum(piece.may_be_text for piece in pieces),
        [piece.place[:3] for piece in pieces if piece.place],
        sorted(map(readers_digest, {piece.format for piece in pieces})),
    )
    digests = {piece.file.name: piece.digest for piece in pieces}
    return Inputs(digests, placement, _sizes(files, chosen), source.allow, source.page_timeout, erasure, pieces)


def _sizes(files: Sequence[SourceFile], chosen: Sequence[SourceFile]) -> Stats:
    """A pilot's results are scaled up by these, so they leave out the robots.txt files that every sample has."""
    if len(chosen) < len(files):
        files, chosen = ([file for file in some if not holds_robots(file)] for some in (files, chosen))
    sizes = {"input_files": len(files), "sampled_files": len(chosen)}
    if all(file.size is not None for file in files):
        sizes["input_bytes"] = sum(file.size or 0 for file in files)
        sizes["sampled_bytes"] = sum(file.size or 0 for file in chosen)
    return sizes


def documents(
    job: Job, inputs: Inputs, options: ReadOptions, extract: Extract, extractor: Stats, source: Reading
) -> Output:
    """Each document of the source's files, with the text of pages extracted, and a verdict on what is unreadable."""
    name, snapshot = job.node.asset.partition("/")[0], job.node.snapshot or ""
    context = Context(name, snapshot, options, extract, inputs.allow, source.storage_options, inputs.erasure)
    tasks, timeout = divide(inputs.pieces), inputs.page_timeout
    keys = [digest(snapshot, task.label, [piece.address for piece in task.pieces]) for task in tasks]

    def run(keys: list[str]) -> Parts:
        first, after_crash = (
            partial(_read_task, context, job.store, kind(timeout)) for kind in (Watchdog, ChildWatchdog)
        )
        keyed = dict(zip(keys, tasks, strict=True))
        return job.remembered(first, keyed, labels_of, limit=_connection_limit(source), after_crash=after_crash)

    parts = run(keys)
    stats = parts.total()
    if set(stats.get(TIMED_OUT, ())) - {str(timeout)}:
        # Only a task in which a page timed out depends on the timeout, so only such a task is addressed by it.
        late = {part.rpartition("-")[0] for part, its in parts.items() if TIMED_OUT in its.stats}
        is_late = (part_prefix(name, snapshot, task.label) in late for task in tasks)
        parts = run([digest(key, timeout) if again else key for key, again in zip(keys, is_late, strict=True)])
        stats = parts.total()
    stats = {"records": 0} | stats | inputs.sizes
    judge_snapshot(name, snapshot, stats, parts.values(), job.store, inputs.allow)
    return Output(parts, stats=stats, checks=checks(stats))


def _connection_limit(source: Reading) -> TaskLimit | None:
    """A task holds one connection at a time. Sources that read from one host share the limit."""
    path = source.path or ""
    most = source.connections or (CONNECTIONS if is_crawl(path) else None)
    return TaskLimit(f"{most} to {path.split('/')[2]}", most) if most and is_url(path) else None


def _read_task(context: Context, store: Store, watchdog: Watchdog, task: Task, earlier: Earlier) -> dict[str, Part]:
    writer = PartWriter(store, context.source, context.snapshot, task.label, context.erasure)
    memory = EarlierGroup(store, earlier if task.is_group else [])
    counts: dict[str, Stats] = {}
    replayed = 0
    with watchdog:
        for piece in task.pieces:
            known = memory.replay(piece, source_offset(context.source) + piece.offset, writer)
            replayed += known["records"] if known else 0
            counts[piece.address] = known or PieceReader(context, piece, writer, watchdog).read()
    parts = writer.finish(total(counts.values()))
    return with_files(store, parts, counts, replayed) if task.is_group else parts
