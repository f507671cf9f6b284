"""The `documents` asset: every input document of a snapshot, read once."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from curation_assets.engine.artifact import Output, Part, Stats, total
from curation_assets.engine.asset import PerSnapshot, Unhashed
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Earlier, Job
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.io.extractors import EXTRACTORS
from curation_assets.io.fields import FieldNames
from curation_assets.io.files import SourceFile
from curation_assets.io.listing import sampled
from curation_assets.recipe.extract import Extract
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.stages.read.derived import derive_documents
from curation_assets.stages.read.faults import CHECKS, checks, judge_snapshot
from curation_assets.stages.read.groups import EarlierGroup, labels_of, with_files
from curation_assets.stages.read.parts import EXTRA_COLUMNS, PartWriter, file_offsets
from curation_assets.stages.read.reading import Context, PieceReader
from curation_assets.stages.read.rephrasing import declare_rephrased
from curation_assets.stages.read.settings import Allow, Reading
from curation_assets.stages.read.snapshots import ONLY_SNAPSHOT, list_snapshots
from curation_assets.stages.read.tasks import Piece, Task, divide, identify
from curation_assets.stages.read.watchdog import Watchdog


@dataclass(frozen=True)
class Inputs:
    """What enters a snapshot's address, and not those of its tasks."""

    files: dict[str, str]
    formats: str
    offsets: int
    """Their sum. A file outside the sample can move one."""
    sizes: Stats
    allow: Allow
    pieces: list[Piece] = field(compare=False)


@source_stage(Stage.READ)
def read_source(flow: Flow) -> None:
    source, graph = flow.settings(Reading), flow.graph
    if source.from_source:
        derive_documents(flow, source)
    if source.path is None:
        declare_rephrased(flow)
        return
    if flow.name not in graph.listings:
        graph.listings[flow.name] = _listed(flow, source, source.path)
    found = graph.listings[flow.name]
    inputs = {name: _inputs(flow, source, name, list(files)) for name, files in (found or {ONLY_SNAPSHOT: []}).items()}
    arguments = {
        "inputs": PerSnapshot(inputs),
        "names": source.field_names,
        "extract": source.extract,
        "extractor": EXTRACTORS[source.extract.engine].fingerprint(source.extract),
        "source": Unhashed(source),
    }
    shown = {
        "files": PerSnapshot(
            {name: {file: content[:8] for file, content in its.files.items()} for name, its in inputs.items()}
        ),
        **source.model_dump(include={"format", "text_field", "html_field", "id_field", "url_field", "sample"}),
        **{"extract": source.extract, "extractor": arguments["extractor"], "allow": source.allow},
    }
    flow.read(
        documents, arguments, snapshots=list(inputs), columns=list(EXTRA_COLUMNS), version=2, shown=shown, checks=CHECKS
    )


def _listed(flow: Flow, source: Reading, path: str) -> dict[str, list[SourceFile]]:
    found = list_snapshots(source, flow.graph.recipe_file.path, flow.graph.store)
    missing = [name for name in source.snapshots if name not in found]
    if (missing or not found) and not source.allow.no_files:
        path = path.replace("{snapshot}", missing[0]) if missing else path
        hint = "; if the server lists no folders, name the `snapshots`" if re.match("http.*{snapshot}", path) else ""
        raise RecipeError(f"no file matches {path}{hint}", f"sources.{flow.name}.path")
    return found


def _inputs(flow: Flow, source: Reading, snapshot: str, files: list[SourceFile]) -> Inputs:
    chosen = sampled(files, source.sample)
    offsets = file_offsets(snapshot, (file.name for file in files))
    found = identify(chosen, source.format, flow.graph.fingerprints, source.field_names.text != "text")
    pieces = [piece._replace(offset=offsets[piece.file.name]) for piece in found]
    sizes = {"input_files": len(files), "sampled_files": len(chosen)}
    if all(file.size is not None for file in files):
        sizes["input_bytes"] = sum(file.size or 0 for file in files)
        sizes["sampled_bytes"] = sum(file.size or 0 for file in chosen)
    digests = {piece.file.name: piece.digest for piece in pieces}
    return Inputs(
        digests, source.format or "", sum(piece.offset for piece in pieces) % 2**63, sizes, source.allow, pieces
    )


def documents(
    job: Job, inputs: Inputs, names: FieldNames, extract: Extract, extractor: Stats, source: Reading
) -> Output:
    """Each document of the source's files, with the text of pages extracted, and a verdict on what is unreadable."""
    name, snapshot = job.node.asset.partition("/")[0], job.node.snapshot or ""
    context = Context(name, snapshot, names, extract, inputs.allow, source.storage_options, source.page_timeout)
    tasks = {
        digest(snapshot, task.label, [piece.address for piece in task.pieces]): task for task in divide(inputs.pieces)
    }
    parts = job.remembered(partial(_read_task, context, job.store, job.scratch), tasks, labels_of)
    stats = {"records": 0} | parts.total() | inputs.sizes
    judge_snapshot(name, snapshot, stats, parts.values(), job.store, inputs.allow)
    return Output(parts, stats=stats, checks=checks(stats))


def _read_task(context: Context, store: Store, scratch: Path, task: Task, earlier: Earlier) -> dict[str, Part]:
    writer = PartWriter(store, context.source, context.snapshot, task.label)
    memory = EarlierGroup(store, earlier if task.is_group else [])
    counts: dict[str, Stats] = {}
    replayed = 0
    described = task.pieces[0].file.name if len(task.pieces) == 1 else "a group of small files"
    with Watchdog(scratch / digest(task.label), context.timeout, described) as watchdog:
        for piece in task.pieces:
            known = memory.replay(piece, writer)
            replayed += known["records"] if known else 0
            counts[piece.address] = known or PieceReader(context, piece, writer, watchdog).read()
    parts = writer.finish(total(counts.values()))
    return with_files(store, parts, counts, replayed) if task.is_group else parts
