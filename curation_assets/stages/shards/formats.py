"""Each trainer's files, and the lines that load them. Everything is little-endian."""

import gzip
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from curation_assets.models.tokenizer import Ids
from curation_assets.recipe.amounts import amount
from curation_assets.recipe.registry import Registry
from curation_assets.recipe.shards import REGISTERED_FORMATS
from curation_assets.resources import locations
from curation_assets.resources.locations import Location

BOUNDS = ".bounds"
"""The suffix of the file that holds the document bounds of packed Megatron rows."""


class Block(NamedTuple):
    """A part of a shard. With best-fit packing it is whole rows, and a cut document is listed piece by piece."""

    documents: pl.DataFrame
    """Each one's `key`, `source`, `tokens` and `offset` in the shard."""
    ids: Ids


Blocks = Iterable[Block]


@dataclass(frozen=True)
class Encoding:
    hub_name: str | None
    """The tokenizer's name, if the Hugging Face hub has it under one."""
    dtype: np.dtype[Any]
    end_id: int
    sequence_length: int | None = None
    best_fit: bool = False
    separator_id: int = 0
    """What stands between the files of a joined repository."""
    newline_id: int | None = None
    """What stands in for their begin-of-text tokens, if documents have those."""


def _write_ids(path: Path, blocks: Blocks, header: bytes = b"") -> tuple[pl.DataFrame, int]:
    """Return the documents with their `end`, and the tokens written, padding included."""
    documents, length = [], 0
    with path.open("wb") as file:
        file.write(header)
        for block in blocks:
            file.write(block.ids.data)
            documents.append(block.documents)
            length += len(block.ids)
    return pl.concat(documents).with_columns(end=pl.col("offset") + pl.col("tokens")), length


def write_megatron(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    documents, length = _write_ids(path, blocks)
    sizes, width = documents["tokens"].to_numpy().astype(np.int64), encoding.dtype.itemsize
    if row := encoding.sequence_length:  # Megatron shuffles sequences, so each row must be one.
        sizes = np.full(length // row, row)
        path.with_suffix(BOUNDS).write_bytes(documents["offset", "end"].to_numpy().astype("<i8").tobytes())
    with path.with_suffix(".idx").open("wb") as index:
        kind = {2: 8, 4: 4}[width]  # These are its codes for uint16 and int32.
        index.write(struct.pack("<9sQBQQ", b"MMIDIDX", 1, kind, len(sizes), len(sizes) + 1))
        index.write(sizes.astype("<i4").data)
        index.write(((np.cumsum(sizes) - sizes) * width).astype("<i8").data)
        index.write(np.arange(len(sizes) + 1, dtype="<i8").data)


def write_nanotron(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    documents, length = _write_ids(path, blocks)
    ends = np.union1d(documents["end"], np.append(documents["offset"][1:], length))  # Padding counts as a document.
    path.with_suffix(".ds.index").write_bytes(ends.astype("<u8").data)
    # nanotron passes the name to AutoTokenizer. Given none, it takes the tokenizer and width from its own settings.
    tokenizer = f"{encoding.hub_name}|{encoding.dtype.itemsize}" if encoding.hub_name else "tokenizer.json"
    path.with_suffix(".ds.metadata").write_bytes(f"{tokenizer}\n{length}\n{amount(length)}".encode())


def write_olmo(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    table = _write_ids(path, blocks)[0].with_row_index("line", 1).select("offset", "end", "key", "source", "line")
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(table.write_csv(include_header=False).encode(), 1, mtime=0))


_LLMC_HEADER = 1024


def write_llmc(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    # End-of-text comes before each document here, so the shard's last token moves to its front.
    width = encoding.dtype.itemsize
    _, tokens = _write_ids(path, blocks, bytes(_LLMC_HEADER) + encoding.end_id.to_bytes(width, "little"))
    with path.open("r+b") as file:
        file.write(struct.pack("<3i", *{2: (20240520, 1), 4: (20240801, 7)}[width], tokens))
        file.truncate(_LLMC_HEADER + tokens * width)


_ROW_GROUP = 2**22  # In tokens.


def write_parquet(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    lists = pa.list_(pa.int32())
    if not encoding.sequence_length:
        fields, tables = [("key", pa.int64()), ("source", pa.string())], blocks
    elif encoding.best_fit:
        fields, tables = [("seq_lengths", lists)], _best_fit_rows(blocks, encoding.sequence_length)
    else:
        fields, tables = [], _concatenated_rows(blocks, encoding.sequence_length, encoding)
    schema = pa.schema([*fields, ("input_ids", lists)])
    with pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=["source"]) as writer:
        for rows, ids in tables:
            offsets = np.append(0, np.cumsum(rows["tokens"].to_numpy(), dtype=int))
            columns = [
                *(rows[name].to_arrow() for name, _ in fields),
                pa.ListArray.from_arrays(offsets, ids.astype("i4")),
            ]
            writer.write_table(pa.table(columns, schema.names).cast(schema), max(len(rows) * _ROW_GROUP // len(ids), 1))


def _best_fit_rows(blocks: Blocks, length: int) -> Iterator[Block]:
    """`seq_lengths` has the tokens of each document in a row. What they leave of the row is padding."""
    for documents, ids in blocks:
        rows = documents.group_by(pl.col("offset") // length, maintain_order=True).agg(seq_lengths="tokens")
        yield Block(rows.with_columns(tokens=length), ids)


def _concatenated_rows(blocks: Blocks, length: int, encoding: Encoding) -> Iterator[Block]:
    """The last row is filled up with end-of-text tokens, so that no text is lost."""
    rest = np.empty(0, encoding.dtype)
    for _, ids in blocks:
        ids = np.concatenate([rest, ids])
        whole, rest = np.split(ids, [len(ids) // length * length])
        if len(whole):
            yield Block(pl.DataFrame({"tokens": np.full(len(whole) // length, length)}), whole)
    if len(rest):
        padded = np.pad(rest, (0, length - len(rest)), constant_values=encoding.end_id)
        yield Block(pl.DataFrame({"tokens": [length]}), padded)


def read_array(path: Location, dtype: np.dtype[Any], start: int, count: int, header: int = 0) -> Ids:
    return np.frombuffer(locations.read(path, header + start * dtype.itemsize, count * dtype.itemsize), dtype)


def read_parquet(path: Location, dtype: np.dtype[Any], start: int, count: int) -> Ids:
    import pyarrow.parquet as pq

    pieces = [np.empty(0, dtype)]
    with path.open("rb") as opened, pq.ParquetFile(opened) as file:
        for group in range(file.num_row_groups):
            size = file.metadata.row_group(group).column(file.metadata.num_columns - 1).num_values
            if -count < start < size:
                ids = file.read_row_group(group, ["input_ids"])[0].combine_chunks().flatten().to_numpy()
                pieces.append(ids[max(start, 0) : start + count].astype(dtype))
            start -= size
    return np.concatenate(pieces)


@dataclass(frozen=True)
class ShardFormat:
    suffixes: tuple[str, ...]
    """The suffix of the file of tokens, and then those of the files beside it."""
    write: Callable[[Path, Blocks, Encoding], None]
    """Writes the file of tokens at the given path, and the others beside it."""
    load: str = ""
    """Python that loads one folder of shards, for their README. `describe` in manifest.py fills in its fields."""
    read: Callable[[Location, np.dtype[Any], int, int], Ids] = read_array
    """Gives a number of a shard's tokens from a given one on."""


SHARD_FORMATS: Registry[ShardFormat] = REGISTERED_FORMATS

_LOAD_MEGATRON = """from glob import glob
from megatron.core.datasets.indexed_dataset import IndexedDataset
dataset = [IndexedDataset(path.removesuffix(".bin")) for path in sorted(glob("{folder}/shard-*.bin"))]"""

_LOAD_NANOTRON = """from os.path import abspath
from datatrove.utils.dataset import DatatroveFolderDataset
dataset = DatatroveFolderDataset(abspath("{folder}"), {inputs}, filename_pattern="shard-*.ds", token_size={width})"""

_LOAD_OLMO = """from glob import glob
import numpy as np
from olmo_core.data.numpy_dataset import NumpyFSLDataset
dataset = NumpyFSLDataset(
    *sorted(glob("{folder}/shard-*.npy")), sequence_length={length}, dtype=np.{dtype},
    vocab_size={vocabulary_size}, eos_token_id={end_of_text_id}, pad_token_id={end_of_text_id},
)"""

_LOAD_LLMC = """from glob import glob
import numpy as np
dataset = [np.memmap(path, np.{dtype}, "r", offset=1024) for path in sorted(glob("{folder}/shard-*.bin"))]"""

_LOAD_PARQUET = """from datasets import load_dataset
dataset = load_dataset("parquet", data_files="{folder}/shard-*.parquet", split="train")"""

SHARD_FORMATS.add("megatron", ShardFormat((".bin", ".idx"), write_megatron, _LOAD_MEGATRON))
SHARD_FORMATS.add("nanotron", ShardFormat((".ds", ".ds.index", ".ds.metadata"), write_nanotron, _LOAD_NANOTRON))
SHARD_FORMATS.add("datatrove", SHARD_FORMATS["nanotron"])
SHARD_FORMATS.add("olmo", ShardFormat((".npy", ".csv.gz"), write_olmo, _LOAD_OLMO))
SHARD_FORMATS.add("llmc", ShardFormat((".bin",), write_llmc, _LOAD_LLMC, partial(read_array, header=_LLMC_HEADER)))
SHARD_FORMATS.add("llm.c", SHARD_FORMATS["llmc"])
SHARD_FORMATS.add("parquet", ShardFormat((".parquet",), write_parquet, _LOAD_PARQUET, read_parquet))
