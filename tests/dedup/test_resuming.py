"""A build is stopped after a given number of tasks, and started again."""

import pytest

from curation_assets.engine.job import Job

EVERYTHING = {"url": True, "repositories": True, "lines": {"max_count": 1}, "passages": True, "scope": "source"}


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    "asset", ["web/duplicate_clusters", "validation", pytest.param("web/repeated_passages", marks=pytest.mark.slow)]
)
def test_a_kill_loses_no_finished_task(make_bench, texts, small_partitions, monkeypatch, asset):
    bases = [texts.text(70) for _ in range(15)]
    files = [[f"{texts.choice(bases)}\n{texts.text(texts.randrange(12))}" for _ in range(12)] for _ in range(5)]
    done, limit, resumable = [], None, Job.resumable

    def counted(job, name, function, tasks, **options):
        def task(argument):
            if job.node.asset == asset:
                if len(done) == limit:
                    raise Killed
                done.append(name)
            return function(argument)

        return resumable(job, name, task, tasks, **options)

    def project():
        bench = make_bench()
        for number, documents in enumerate(files):
            bench.write(f"web/s{number}/a.jsonl", documents)
        web = {"path": "web/{snapshot}/*.jsonl", "preset": "none", "dedup": asset != "validation" and EVERYTHING}
        return bench.recipe(sources={"web": web}, tokenizer="bytes", shards=True, mixture={"validation": 0.2})

    def digest(bench):
        return next(built.artifact.digest for node, built in bench.run(asset).results.items() if node.asset == asset)

    monkeypatch.setattr(Job, "resumable", counted)
    expected, whole = digest(project()), len(done)
    done.clear()
    bench = project()
    for limit in (whole // 4, whole // 2, whole - 1):  # noqa: B007
        with pytest.raises(Killed):
            bench.run(asset)
    limit = None
    assert digest(bench) == expected
    assert len(done) == whole > 12
