"""The earlier name of `ProxyTrainer`, for recording.py."""

from curation_assets.experiments.trainer import PROXY_RUNS, ProxyTrainer

__all__ = ["PROXY_RUNS", "Lab"]

Lab = ProxyTrainer
