import os
from pathlib import Path

import pytest

from curation_assets.resources.errors import CurateError
from curation_assets.resources.workers import Workers


def test_a_task_that_kills_its_worker_once_is_retried_and_twice_is_an_error(tmp_path):
    def task(lives):
        marks = Path(tmp_path / str(lives))
        marks.write_text(marks.read_text() + "x" if marks.exists() else "x")
        if len(marks.read_text()) <= lives:
            os.kill(os.getpid(), 9)
        return lives

    with Workers(2) as workers:
        assert dict(workers.map(task, [0, 1, -1, -2])) == {0: 0, 1: 1, 2: -1, 3: -2}
        with pytest.raises(CurateError, match="crashed or ran out of memory"):
            list(workers.map(task, [9]))


def test_a_task_s_error_arrives_as_itself(pool):
    with pytest.raises(FileNotFoundError):
        list(pool.map(os.stat, ["/no/such/file"]))


def test_fewer_workers_where_memory_is_short(pool):
    assert pool.fitting(1) is pool
    assert pool.fitting(2**60).count == 1
