"""The stage that repairs mojibake, and on request HTML entities, control characters and ligatures."""

import polars as pl

from curation_assets.engine.flow import Flow
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Settings
from curation_assets.stages.repair.mojibake import EXTRAS, repairs


class Repair(Settings):
    """Repair mojibake with ftfy, so that `cafÃ©` becomes `café`. Later stages read the repaired text."""

    entities: bool = False
    """Also decode HTML entities such as `&amp;`, as FineWeb-2 does. Off, because code and its manuals mean them."""

    control_characters: bool = False
    """Also remove control characters and terminal colour codes, as FineWeb-2 does. Off, to change only mojibake."""

    ligatures: bool = False
    """Also write ligatures such as `ﬁ` as their letters. Text from PDFs has them; FineWeb-2 leaves them."""


@source_stage(Stage.REPAIR, "repair", Repair)
def repair_text(flow: Flow, repair: Repair) -> None:
    flow.edit(
        repairs,
        {"extras": [name for name in EXTRAS if getattr(repair, name)]},
        text="repaired",
        version=3,
        schema={"repaired_lines": pl.UInt32},
        libraries=["ftfy"],
    )
