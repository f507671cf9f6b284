"""The changes, in their order."""

from typing import TYPE_CHECKING

from curation_assets.stages.extract.blocks.markup.cells import label_icons
from curation_assets.stages.extract.blocks.markup.hidden import remove_furniture, remove_hidden
from curation_assets.stages.extract.blocks.markup.listings import mark_listings, tidy_listing
from curation_assets.stages.extract.blocks.markup.marks import mark_scripts, mark_struck
from curation_assets.stages.extract.blocks.markup.maths import write_maths_as_latex
from curation_assets.stages.extract.blocks.markup.plain_text import unwrap_prose
from curation_assets.stages.extract.blocks.markup.styles import styled_elements

if TYPE_CHECKING:
    from turbohtml import Document


def rewrite(document: "Document") -> None:
    remove_furniture(document)
    # The source of a formula and the label of an icon are hidden themselves, so they are read before hidden text goes.
    write_maths_as_latex(document)
    label_icons(document)
    styled = styled_elements(document)
    remove_hidden(document, styled)
    mark_struck(document, styled)
    mark_scripts(document, styled)
    mark_listings(document, styled)
    listings = document.select("pre:not(pre *)")
    for pre in listings:
        tidy_listing(pre)
    unwrap_prose(document, [pre for pre in listings if pre.tag == "pre"])
