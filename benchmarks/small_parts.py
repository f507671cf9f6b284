"""A plug-in for `engine.py parts`. It makes each file a part, and lets workers pass quickly over empty parts.

A worker spends 0.1 s on even the smallest part, so 100,000 real ones take three hours of CPU. The coordinator runs
unchanged, and does as much for an empty part as for a full one, except in the mixture and the shards.
"""

import multiprocessing

from curation_assets.engine import fusing, job, shuffle
from curation_assets.stages.dedup import links, scope
from curation_assets.stages.read import parts, tasks

tasks.SMALL_FILE_BYTES = 0
KNOWN = {}


def once(key, make):
    if key not in KNOWN:
        KNOWN[key] = make()
    return KNOWN[key]


def one_part(function, batch, earlier, real=job.one_part):
    if batch.rows:
        return real(function, batch, earlier)
    return {batch.part: once(function, lambda: real(function, batch, earlier)[batch.part])}


def finish(writer, counts, real=parts.PartWriter.finish):
    if counts.get("records"):
        return real(writer, counts)
    return {f"{writer._name}-0": once("documents", lambda: real(writer, counts).popitem()[1])}


def signals(store, earlier, part, members, real=links._signals):
    if part.batch.rows:
        return real(store, earlier, part, members)
    return {part.name: once("signals", lambda: real(store, earlier, part, members)[part.name])}


def files(batch, real=scope._files):
    return real(batch) if batch.rows else []


def tables(schema, function, group, counts, real=shuffle._tables):
    def has_rows(task):
        part = getattr(task, "part", task)
        return not isinstance(part, scope.NumberedBatch) or part.batch.rows

    return real(schema, function, (arguments for arguments in group if has_rows(arguments[0])), counts)


if multiprocessing.parent_process():
    fusing.one_part = one_part
    job.one_part, parts.PartWriter.finish, links._signals = one_part, finish, signals
    scope._files, shuffle._tables = files, tables
