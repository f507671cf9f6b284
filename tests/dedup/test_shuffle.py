from collections import Counter

import numpy as np
import polars as pl
import pytest

from curation_assets.engine import shuffle as shuffling
from curation_assets.engine.asset import Node
from curation_assets.engine.job import Job
from curation_assets.engine.shuffle import map_beside, shuffle
from curation_assets.resources import locations
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers

SCHEMA = {"key": pl.Int64, "text": pl.String}


@pytest.fixture(params=["folder", "bucket"])
def job(tmp_path, request):
    root = tmp_path if request.param == "folder" else locations.locate(f"memory://{tmp_path.name}", tmp_path)
    with Workers(0) as workers:
        yield Job(Node("test"), "", Store(root), workers, tmp_path, lambda *_: None, address="test")


def rows_of(keys):
    return pl.DataFrame({"key": keys, "text": [f"row {key} " * (key % 4) for key in keys]}, SCHEMA)


def tasks_of(kind, count=20):
    random = np.random.default_rng(0)
    draw = {
        "even": lambda size: random.integers(-(2**62), 2**62, size),
        "skewed": lambda size: random.zipf(1.5, size),
        "equal": lambda size: np.ones(size, int),
    }[kind]
    return [draw(random.integers(2) * 600).tolist() for _ in range(count)]


@pytest.mark.parametrize("kind", ["even", "skewed", "equal"])
def test_partitions_are_the_sorted_rows_with_equal_keys_together(job, small_partitions, kind):
    tasks = tasks_of(kind)
    partitions = shuffle(job, "rows", rows_of, tasks, SCHEMA).partitions()
    tables = [partition.read().sort("key") for partition in partitions]
    assert pl.concat(tables).equals(pl.concat(map(rows_of, tasks)).sort("key"))
    assert sum(table["key"].n_unique() for table in tables) == len({key for task in tasks for key in task})
    assert all(len(np.unique(partition.chunks["run"])) <= shuffling.MAX_RUNS for partition in partitions)
    if kind == "even":
        assert len(tables) > 5 and max(table.estimated_size() for table in tables) < 2 * shuffling.PARTITION_BYTES


def test_a_key_of_several_columns(job, small_partitions):
    random = np.random.default_rng(0)
    table = pl.DataFrame({"group": random.integers(3, size=6000), "score": random.normal(size=6000).round(2)})
    partitions = shuffle(job, "rows", pl.DataFrame.clone, list(table.iter_slices(500)), table.schema, by=2).partitions()
    assert len(partitions) > 3
    assert pl.concat(partition.read().sort(pl.all()) for partition in partitions).equals(table.sort(pl.all()))


@pytest.mark.parametrize("job", ["folder"], indirect=True)
def test_rows_get_back_to_their_task_through_few_files(job, monkeypatch):
    def produce(task):
        yield rows_of([task * 7 % 500] * 2)
        yield {"tasks": 1}

    reads = Counter()
    read = locations.read
    monkeypatch.setattr(locations, "read", lambda path, *span: reads.update([path.suffix]) or read(path, *span))
    rows = shuffle(job, "rows", produce, range(600), SCHEMA)
    found = map_beside(job, "back", lambda task, own: (task, own["key"].to_list()), range(600), rows)
    expected = Counter(task * 7 % 500 for task in range(600))
    assert found == [(task, [task] * 2 * expected[task]) for task in range(600)]
    assert rows.stats == {"tasks": 600}
    assert reads[".run"] < 3 * 600


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-9] + b"?" + data[-8:], None])
def test_damage_is_noticed(job, damage):
    rows = shuffle(job, "rows", rows_of, [[1, 2, 3]], SCHEMA)
    [path] = [job.shared / name for name in locations.listing(job.shared) if name.endswith(".run")]
    locations.write(path, damage(locations.read(path))) if damage else rows.delete()
    with pytest.raises(DamagedError):
        rows.read()


def test_no_rows_and_no_key(job):
    rows = shuffle(job, "none", rows_of, [[], []], SCHEMA)
    assert (rows.partitions(), [bucket.read().schema for bucket in rows.buckets(job, 2)]) == ([], [SCHEMA] * 2)
    with pytest.raises(ValueError, match="null or NaN"):
        shuffle(job, "nan", lambda value: pl.DataFrame({"score": [value]}), [np.nan], {"score": pl.Float64})
