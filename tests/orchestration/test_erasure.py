import pytest

pytestmark = pytest.mark.usefixtures("no_processes")

LETTER = "the zanzibar letters were private and stayed so for years"


def history_holds(bench, text):
    files = (bench.project().store.home / "dagster").rglob("*")
    return any(path.is_file() and text in path.read_bytes() for path in files)


@pytest.mark.parametrize("collected", [False, True])
def test_a_purge_erases_excerpts_and_keeps_the_other_runs(deployment, collected):
    deployment.snapshot("a")
    deployment.run()
    page = {"url": "https://a.example/ann@example.org", "text": LETTER}  # Its label is masked.
    deployment.snapshot("b", texts=[page])
    deployment.run()
    project = deployment.bench.project()
    if collected:
        deployment.snapshot("b", texts=[page | {"text": "the page has other words now"}])
        deployment.bench.run()
        assert project.gc(True).versions
    assert history_holds(deployment.bench, b"zanzibar")
    project.takedown(texts=LETTER)
    assert project.purge(True).names == [page["url"]]
    assert not history_holds(deployment.bench, b"zanzibar")
    assert deployment.statuses() == ["SUCCESS"]
