"""A PyTorch dataset over a folder of shards, on disk or in a bucket. It needs no trainer's package."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed
from torch.utils.data import IterableDataset, get_worker_info

from curation_assets.recipe.mixture import VALIDATION
from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.stages.shards.formats import SHARD_FORMATS
from curation_assets.stages.shards.manifest import read_manifest
from curation_assets.stages.shards.positions import positions_name

IGNORED = -100
"""The label of padding, which PyTorch's losses skip."""


@dataclass(frozen=True)
class _PhaseTokens:
    """A phase's shards, read as one run of tokens."""

    shards: list[dict[str, Any]]
    """Their entries in the manifest."""
    starts: NDArray[np.int64]
    """Each shard's first token in the run, and last the run's length."""
    batch_size: int
    sequence_length: int

    @property
    def steps(self) -> int:
        return -(-int(self.starts[-1]) // (self.batch_size * self.sequence_length))


class ShardDataset(IterableDataset[dict[str, Tensor]]):
    """This rank's share of each training step, phase after phase. Use it as `DataLoader(dataset, batch_size=None)`.

    A step is the next `batch_size` rows of the shards over all ranks, so what a step holds depends on neither the
    ranks nor the workers. To resume, also with other ranks, pass the number of finished steps as `start_step`.

    Each item has `input_ids`, `labels` and `position_ids`, of shape (batch_size / world_size, sequence_length). Labels
    are not shifted, and are -100 at padding. Positions restart at each document, which gives its bounds.

    `batch_size` and `sequence_length` may map phases to numbers. Packed shards have their own sequence length.
    `phases` chooses some, such as `["validation"]`. `rank` and `world_size` are by default those of the process group.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        batch_size: int | Mapping[str, int],
        sequence_length: int | Mapping[str, int] | None = None,
        *,
        start_step: int = 0,
        phases: Sequence[str] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        in_group = distributed.is_available() and distributed.is_initialized()
        self.rank = (distributed.get_rank() if in_group else 0) if rank is None else rank
        self.world_size = (distributed.get_world_size() if in_group else 1) if world_size is None else world_size
        self.folder, self.start_step = str(folder), start_step
        manifest = read_manifest(locations.locate(self.folder, Path.cwd()))
        self.tokenizer: dict[str, Any] = manifest["tokenizer"]
        """Its `vocabulary_size` and `end_of_text_id`, among others."""
        self._read, self._dtype = SHARD_FORMATS[manifest["format"]].read, np.dtype(manifest["dtype"]).newbyteorder("<")
        self._packed = manifest.get("packing") == "best_fit"
        self._used: dict[int, NDArray[np.int64]] = {}
        if manifest["format"] == "parquet":
            raise RecipeError("Parquet shards are read with `datasets`: this dataset reads the other formats")
        if manifest["layout"] != "stream":
            raise RecipeError("these shards are not mixed: this dataset needs `shards.layout: stream`")

        known = list(dict.fromkeys(shard["phase"] for shard in manifest["shards"]))
        chosen = [name for name in known if name != VALIDATION] if phases is None else phases
        self._phases = {name: self._phase(manifest, name, known, batch_size, sequence_length) for name in chosen}
        self.steps = {name: phase.steps for name, phase in self._phases.items()}
        """The number of steps in each phase. A phase's last step is filled up with padding."""
        if not 0 <= self.rank < self.world_size:
            raise RecipeError(f"rank {self.rank} is not one of {self.world_size} ranks")
        if not 0 <= start_step <= (steps := sum(self.steps.values())):
            raise RecipeError(f"start_step is {start_step:,}, and the shards hold {steps:,} steps")

    def _phase(
        self,
        manifest: dict[str, Any],
        name: str,
        known: list[str],
        batch_size: int | Mapping[str, int],
        sequence_length: int | Mapping[str, int] | None,
    ) -> _PhaseTokens:
        if name not in known:
            raise RecipeError(f"no phase is called '{name}'; {nearest(name, known)}")
        rows, length = (
            given.get(name) if isinstance(given, Mapping) else given for given in (batch_size, sequence_length)
        )
        packed = next(stream.get("sequence_length") for stream in manifest["streams"] if stream["phase"] == name)
        if packed and length not in (None, packed):
            raise RecipeError(f"the phase {name} is packed in rows of {packed:,} tokens, not {length:,}")
        if not (length := packed or length) or length < 0:
            raise RecipeError(f"the phase {name} is not packed, so it needs a sequence_length")
        if not rows or rows < 0 or rows % max(self.world_size, 1):
            raise RecipeError(f"the phase {name} needs a batch_size that {self.world_size} ranks can share evenly")
        shards = [shard for shard in manifest["shards"] if shard["phase"] == name]
        starts = np.cumsum([0, *(shard["tokens"] + shard.get("padding", 0) for shard in shards)])
        return _PhaseTokens(shards, starts, rows, length)

    def __len__(self) -> int:
        """The steps that are left."""
        return sum(self.steps.values()) - self.start_step

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        """Workers take steps in turn, which is also how a DataLoader collects them."""
        worker, folder = get_worker_info(), locations.locate(self.folder, Path.cwd())
        step, stride = (self.start_step + worker.id, worker.num_workers) if worker else (self.start_step, 1)
        for phase in self._phases.values():
            while step < phase.steps:
                yield self._batch(folder, phase, step)
                step += stride
            step -= phase.steps

    def _used_in(self, folder: locations.Location, shard: int, length: int) -> NDArray[np.int64]:
        """The tokens of each row of a packed shard that are not padding. The latest shard's are kept."""
        if shard not in self._used:
            # Workers are forked, and Polars' threads, unlike this reader, would hang in them.
            file = pq.ParquetFile(io.BytesIO(locations.read(folder / positions_name(shard))), pre_buffer=False)
            offsets, tokens = (column.to_numpy() for column in file.read(["offset", "tokens"], use_threads=False))
            self._used = {shard: np.bincount(offsets // length, tokens).astype(np.int64)}
        return self._used[shard]

    def _batch(self, folder: locations.Location, phase: _PhaseTokens, step: int) -> dict[str, Tensor]:
        length, end_id = phase.sequence_length, self.tokenizer["end_of_text_id"]
        size = phase.batch_size // self.world_size * length
        start = (step * self.world_size + self.rank) * size
        ids, filled = np.full(size, end_id, np.int64), 0
        used = np.zeros(size // length, np.int64)  # The tokens of each row that are not padding.
        for i in range(np.searchsorted(phase.starts, start, "right") - 1, len(phase.shards)):
            if not (count := int(min(size - filled, phase.starts[i + 1] - start - filled))):
                break
            path, offset = folder / phase.shards[i]["path"], int(start + filled - phase.starts[i])
            if len(read := self._read(path, self._dtype, offset, count)) < count:
                raise CurateError(f"{path} is shorter than its manifest says: copy it again")
            ids[filled : filled + count] = read
            if self._packed:
                of_shard = self._used_in(folder, phase.shards[i]["shard"], length)
                used[filled // length : (filled + count) // length] = of_shard[offset // length :][: count // length]
            filled += count
        if not self._packed:
            used = np.clip(filled - np.arange(len(used)) * length, 0, length)

        rows = ids.reshape(-1, length)
        labels, opens = rows.copy(), np.ones(rows.shape, bool)
        opens[:, 1:] = rows[:, :-1] == end_id
        for row in np.flatnonzero(used < length).tolist():
            labels[row, used[row] :], opens[row, used[row] + 1 :] = IGNORED, False
        firsts = np.flatnonzero(opens)
        positions = np.arange(size) - np.repeat(firsts, np.diff(firsts, append=size))
        arrays = {"input_ids": ids, "labels": labels, "position_ids": positions}
        return {name: torch.from_numpy(array.reshape(rows.shape)) for name, array in arrays.items()}
