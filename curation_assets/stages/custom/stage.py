"""Where in a source's flow the user's transforms, joins and signals go."""

from functools import partial

from curation_assets.engine.flow import Flow
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.stages.custom.joins import declare_join
from curation_assets.stages.custom.settings import OwnCode, Point
from curation_assets.stages.custom.signals import declare_signal
from curation_assets.stages.custom.transforms import declare_transform

_PLACES: dict[Point | None, Stage] = {
    "extract": Stage.AFTER_EXTRACT,
    None: Stage.SIGNALS,
    "rules": Stage.AFTER_RULES,
    "dedup": Stage.AFTER_DEDUP,
    "quality": Stage.AFTER_QUALITY,
}


def _declare(point: Point | None, flow: Flow) -> None:
    own = flow.settings(OwnCode)
    for name, transform in own.transforms.items():
        if transform.after == point:
            declare_transform(flow, name, transform)
    for name, join in own.join.items() if point is None else ():
        declare_join(flow, name, join)
    for name, signal in own.signals.items():
        if signal.after == point:
            declare_signal(flow, name, signal)


for _point, _place in _PLACES.items():
    source_stage(_place)(partial(_declare, _point))
