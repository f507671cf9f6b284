from types import SimpleNamespace

import psutil
import pytest

from curation_assets.models.devices import choose_device, worker_memory
from curation_assets.resources.workers import Workers

pytestmark = pytest.mark.slow
GB = 2**30


def test_no_more_workers_start_than_fit_the_card(monkeypatch):
    cuda = pytest.importorskip("torch").cuda
    monkeypatch.setattr(cuda, "is_available", lambda: True)
    monkeypatch.setattr(cuda, "device_count", lambda: 1)
    monkeypatch.setattr(cuda, "get_device_name", lambda card: "T4")
    monkeypatch.setattr(cuda, "get_device_properties", lambda card: SimpleNamespace(total_memory=16 * GB))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GB, available=256 * GB))
    counts = [Workers(64).fitting(worker_memory(choose_device(setting), 3 * GB)).count for setting in ("auto", "cpu")]
    assert counts == [4, 64]
