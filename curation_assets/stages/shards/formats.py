"""Each trainer's files, and the lines that load them. Everything is little-endian."""

import gzip
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from curation_assets.models.tokenizer import Ids
from curation_assets.recipe.amounts import amount

Blocks = Iterable[tuple[pl.DataFrame, Ids]]
"""A shard in pieces: documents (key, source, tokens), and their ids with an end-of-text token after each."""


@dataclass(frozen=True)
class Encoding:
    tokenizer: str
    dtype: np.dtype[Any]
    end_id: int
    sequence_length: int | None = None


def _write_ids(path: Path, blocks: Blocks, header: bytes = b"") -> pl.DataFrame:
    documents = []
    with path.open("wb") as file:
        file.write(header)
        for block, ids in blocks:
            file.write(ids.data)
            documents.append(block)
    return pl.concat(documents).with_columns(end=pl.col("tokens").cast(pl.Int64).cum_sum())


def write_megatron(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    documents = _write_ids(path, blocks)
    lengths, count, width = documents["tokens"].to_numpy(), len(documents), encoding.dtype.itemsize
    with path.with_suffix(".idx").open("wb") as index:
        index.write(struct.pack("<9sQBQQ", b"MMIDIDX", 1, {2: 8, 4: 4}[width], count, count + 1))  # uint16 or int32
        index.write(lengths.astype("<i4").data)
        index.write(((documents["end"].to_numpy() - lengths) * width).astype("<i8").data)
        index.write(np.arange(count + 1, dtype="<i8").data)


def write_nanotron(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    ends = _write_ids(path, blocks)["end"].to_numpy()
    path.with_suffix(".ds.index").write_bytes(ends.astype("<u8").data)
    metadata = f"{encoding.tokenizer}|{encoding.dtype.itemsize}\n{ends[-1]}\n{amount(int(ends[-1]))}"
    path.with_suffix(".ds.metadata").write_bytes(metadata.encode())


def write_olmo(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    documents = _write_ids(path, blocks).with_row_index("line", 1)
    table = documents.select((pl.col("end") - pl.col("tokens")).alias("start"), "end", "key", "source", "line")
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(table.write_csv(include_header=False).encode(), 1, mtime=0))


_LLMC_HEADER = 1024


def write_llmc(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    # End-of-text comes before each document here, so the shard's last token moves to its front.
    width = encoding.dtype.itemsize
    tokens = _write_ids(path, blocks, bytes(_LLMC_HEADER) + encoding.end_id.to_bytes(width, "little"))["end"][-1]
    with path.open("r+b") as file:
        file.write(struct.pack("<3i", *{2: (20240520, 1), 4: (20240801, 7)}[width], tokens))
        file.truncate(_LLMC_HEADER + tokens * width)


_ROW_GROUP = 2**22  # In tokens.


def write_parquet(path: Path, blocks: Blocks, encoding: Encoding) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    fields = [] if encoding.sequence_length else [("key", pa.int64()), ("source", pa.string())]
    schema = pa.schema([*fields, ("input_ids", pa.list_(pa.int32()))])
    with pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=["source"]) as writer:
        for rows, ids in _packed(blocks, encoding.sequence_length, encoding) if encoding.sequence_length else blocks:
            lists = pa.ListArray.from_arrays(
                np.append(0, np.cumsum(rows["tokens"].to_numpy(), dtype=int)), ids.astype("i4")
            )
            table = pa.table([*(rows[name].to_arrow() for name, _ in fields), lists], schema.names).cast(schema)
            writer.write_table(table, max(len(rows) * _ROW_GROUP // len(ids), 1))


def _packed(blocks: Blocks, length: int, encoding: Encoding) -> Iterator[tuple[pl.DataFrame, Ids]]:
    """Rows of one length. The last is filled up with end-of-text tokens, so that no text is lost."""
    rest = np.empty(0, encoding.dtype)
    for _, ids in blocks:
        ids = np.concatenate([rest, ids])
        whole, rest = np.split(ids, [len(ids) // length * length])
        if len(whole):
            yield pl.DataFrame({"tokens": np.full(len(whole) // length, length)}), whole
    if len(rest):
        yield pl.DataFrame({"tokens": [length]}), np.pad(rest, (0, length - len(rest)), constant_values=encoding.end_id)


def read_ids(path: Path, format: str, dtype: np.dtype[Any], start: int, count: int) -> Ids:
    """`count` tokens of a shard, from the token `start`."""
    if format != "parquet":
        header = _LLMC_HEADER if FORMATS[format].write is write_llmc else 0
        return np.fromfile(path, dtype, count, offset=header + start * dtype.itemsize)
    import pyarrow.parquet as pq

    pieces = [np.empty(0, dtype)]
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            size = file.metadata.row_group(group).column(file.metadata.num_columns - 1).num_values
            if -count < start < size:
                ids = file.read_row_group(group, ["input_ids"])[0].combine_chunks().flatten().to_numpy()
                pieces.append(ids[max(start, 0) : start + count].astype(dtype))
            start -= size
    return np.concatenate(pieces)


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    """Of the file of tokens, then of those beside it."""
    write: Callable[[Path, Blocks, Encoding], None]
    load: str
    """Python that loads one folder of shards. Its fields are folder, width (in bytes), dtype and the tokenizer's."""


FORMATS = {
    "megatron": Format(
        (".bin", ".idx"),
        write_megatron,
        """from glob import glob
from megatron.core.datasets.indexed_dataset import IndexedDataset
dataset = [IndexedDataset(path.removesuffix(".bin")) for path in sorted(glob("{folder}/shard-*.bin"))]""",
    ),
    "nanotron": Format(
        (".ds", ".ds.index", ".ds.metadata"),
        write_nanotron,
        """from os.path import abspath
from datatrove.utils.dataset import DatatroveFolderDataset
dataset = DatatroveFolderDataset(abspath("{folder}"), 2048, filename_pattern="shard-*.ds", token_size={width})""",
    ),
    "olmo": Format(
        (".npy", ".csv.gz"),
        write_olmo,
        """from glob import glob
import numpy as np
from olmo_core.data.numpy_dataset import NumpyFSLDataset
dataset = NumpyFSLDataset(
    *sorted(glob("{folder}/shard-*.npy")), sequence_length=2048, dtype=np.{dtype},
    vocab_size={vocabulary_size}, eos_token_id={end_of_text_id}, pad_token_id={end_of_text_id},
)""",
    ),
    "llmc": Format(
        (".bin",),
        write_llmc,
        """# For llm.c itself, pass "{folder}/shard-*.bin" as the pattern of input files.
from glob import glob
import numpy as np
dataset = [np.memmap(path, np.{dtype}, "r", offset=1024) for path in sorted(glob("{folder}/shard-*.bin"))]""",
    ),
    "parquet": Format(
        (".parquet",),
        write_parquet,
        """from datasets import load_dataset
dataset = load_dataset("parquet", data_files="{folder}/shard-*.parquet", split="train")""",
    ),
}
FORMATS |= {"datatrove": FORMATS["nanotron"], "llm.c": FORMATS["llmc"]}
