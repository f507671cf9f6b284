import pytest

from curation_assets.orchestration.erasure import erase_excerpts


def history_holds(bench, text):
    files = (bench.project().store.home / "dagster").rglob("*")
    return any(path.is_file() and text in path.read_bytes() for path in files)


@pytest.mark.parametrize("named", [True, False])
def test_a_purge_erases_excerpts_and_keeps_the_other_runs(deployment, named):
    deployment.snapshot("a")
    deployment.run()
    deployment.snapshot("b", texts=[{"url": "https://a.example/x", "text": "the zanzibar letters were private"}])
    deployment.run()
    assert history_holds(deployment.bench, b"zanzibar")
    erase_excerpts(
        deployment.bench.project().store,
        ["https://a.example/x"] * named,
        lambda quoted: [] if named else [name for name in quoted if "a.example" in name],
    )
    assert not history_holds(deployment.bench, b"zanzibar")
    assert deployment.statuses() == ["SUCCESS"]
