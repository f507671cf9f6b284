import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from curation_assets import CurateError
from curation_assets.resources import lease, locations
from curation_assets.resources.errors import BucketError
from curation_assets.resources.lease import Lease
from curation_assets.resources.locations import locate
from curation_assets.resources.locking import StoreBusyError
from curation_assets.resources.store import Store


@pytest.fixture
def store(bucket, tmp_path):
    return Store(locate(f"{bucket.url}/store", tmp_path))


def stall(held):
    """As if its process had been stopped or killed."""
    held._released.set()
    held._renewer.join()


def test_of_many_who_ask_at_once_one_gets_it(store):
    leases = [Lease(store.home / "leases") for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        [winner] = [each for each, won in zip(leases, threads.map(Lease.acquire, leases), strict=True) if won]
    with pytest.raises(StoreBusyError), store.locked(wait=False):
        pass
    winner.release()
    with store.locked(wait=False), store.locked(wait=False):
        assert not Lease(store.home / "leases").acquire()


def test_it_lasts_while_it_is_renewed_and_runs_out_after_a_crash(store, monkeypatch):
    assert lease.SECONDS < 60
    monkeypatch.setattr(lease, "SECONDS", 2)
    held = Lease(store.home / "leases")
    assert held.acquire()
    time.sleep(2.2)
    assert not Lease(store.home / "leases").acquire()
    stall(held)
    with store.locked():
        store.vault.put("tags/first", "abc")


def test_a_writer_that_lost_it_publishes_and_deletes_nothing(bench, bucket, monkeypatch):
    bench.source(["one text"], {"store": f"{bucket.url}/store"}).run()
    project, before = bench.project(), bench.project().version().id
    bench.source(["another text"], {"store": f"{bucket.url}/store"})

    def take_over(node, done, total):
        project.store.write(project.store.home / "leases" / "1000", b'["another", 1e12]')

    with pytest.raises(CurateError, match="another has taken over"):
        bench.run(progress=take_over)
    assert [version.id for version in project.versions.all()] == [before] == [project.versions.get().id]
    assert len(project.store.record_names("manifests")) == 1


def test_renewing_goes_on_after_a_lost_connection(store, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 0.2)
    held, errors = Lease(store.home / "leases"), [BucketError("no connection")]
    renewed = threading.Event()

    def confirm():
        if errors:
            raise errors.pop()
        renewed.set()

    monkeypatch.setattr(held, "confirm", confirm)
    assert held.acquire()
    assert renewed.wait(10)
    held.release()


def test_a_server_may_refuse_a_second_writer_in_its_own_words(store, bucket):
    """These are SeaweedFS's, which name no condition."""
    refusal = "412 Precondition Failed", b"<Error><Code>PreconditionFailed</Code><Message>No.</Message></Error>"
    file = store.home / "leases/1"
    assert locations.create(file, b"first")
    bucket.refusal = lambda request: "HTTP_IF_NONE_MATCH" in request and refusal
    assert not locations.create(file, b"second")
    with pytest.raises(BucketError, match="cannot write"):
        locations.create(store.home / "leases/2", b"")


def test_a_server_that_ignores_the_condition_is_refused(store, bucket):
    bucket.refusal = lambda request: request.pop("HTTP_IF_NONE_MATCH", None) and None
    with pytest.raises(CurateError, match="two runs could write at once"):
        Lease(store.home / "leases").acquire()
