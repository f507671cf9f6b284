import json
from pathlib import Path
from typing import get_args

import pytest
from click.testing import CliRunner

from curation_assets.cli import main
from curation_assets.engine.rules import StageName
from curation_assets.sample.writing import write_sample


def demo(folder):
    return CliRunner().invoke(main, ["demo", str(folder), "--json", "--workers", "1"], catch_exceptions=False)


@pytest.mark.slow
def test_every_stage_removes_something_and_a_second_demo_computes_nothing(bench):
    first = json.loads(demo(bench.path).stdout)
    assert first["failed_checks"] == {}
    assert list(Path(first["shards"]).glob("*.bin"))
    dropped = dict(bench.sql("SELECT coalesce(url, id), stage FROM decisions WHERE NOT kept"))
    assert set(dropped.values()) == set(get_args(StageName)) - {"cap"}
    assert dropped["https://deals.example.com/miracle-mop"] == "quality"
    assert dropped["https://forum.example.net/thread/88"] == "toxicity"
    assert len(bench.sql("SELECT DISTINCT reason FROM decisions WHERE source = 'web' AND stage = 'dedup'")) == 2
    assert bench.sql("SELECT count(*) FROM corpus WHERE source = 'web'") == [(8,)]
    assert any("<EMAIL>" in text for text in bench.corpus())
    assert json.loads(demo(bench.path).stdout)["computed"] == []


def test_an_edited_sample_stays_as_it_is(tmp_path):
    recipe = write_sample(tmp_path)
    recipe.write_text("mine")
    (tmp_path / "incoming" / "2025-09" / "pages.warc.gz").unlink()
    assert write_sample(tmp_path).read_text() == "mine"
    assert not list((tmp_path / "incoming").rglob("*.gz"))


@pytest.mark.parametrize("name", ["recipe.yaml", "README.txt", "crawl/2024/a.warc.gz"])
def test_a_folder_with_the_users_own_files_is_refused_and_left_alone(bench, name):
    path = bench.write(name, "mine")
    result = demo(bench.path)
    assert result.exit_code == 2
    assert "exists already" in result.stderr
    assert [file for file in bench.path.rglob("*") if file.is_file()] == [path]
    assert path.read_text() == "mine"
