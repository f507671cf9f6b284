"""Altered copies of a page. They keep the trees from recognising a site, or from trusting any one clue too far."""

import numpy as np

from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks.features import measure
from curation_assets.stages.extract.blocks.hints import BIT
from curation_assets.stages.extract.blocks.outline import PageOutline
from curation_assets.stages.extract.blocks.scales import Values
from curation_assets.stages.extract.blocks.wording import Wording
from training.examples import Example

_WORD_HINTS = np.array([bit for bit in BIT.values() if bit >= BIT["article"]])


def variant(example: Example, random: np.random.Generator) -> Example:
    page = example.measures.page
    kept = _surviving_blocks(example, random)
    page = _with_other_clues(_only(page, kept), random)
    return example._replace(measures=measure(page), labels=example.labels[kept], weights=example.weights[kept])


def _surviving_blocks(example: Example, random: np.random.Generator) -> Values:
    """Some elements go, with all that they hold, but never one with most of the content."""
    tree, content = example.measures.page.tree, example.inside(example.labels * example.measures.size)
    gone = (random.random(len(content)) < random.uniform(0, 0.15)) & (content < 0.5 * content[0])
    edges = len(example.labels) + 1
    covering = np.bincount(tree[s.FIRST, gone], minlength=edges) - np.bincount(tree[s.LAST, gone], minlength=edges)
    kept = np.cumsum(covering)[:-1] == 0
    return np.asarray(kept) if kept @ example.labels else np.ones_like(kept)


def _only(page: PageOutline, kept: Values) -> PageOutline:
    tree = page.tree.copy()
    tree[[s.FIRST, s.LAST]] = np.append(0, np.cumsum(kept))[tree[[s.FIRST, s.LAST]]]
    counts, words, first_word = page.wording
    lengths = np.diff(first_word)
    wording = Wording(counts[kept], words[np.repeat(kept, lengths)], np.append(0, np.cumsum(lengths[kept])))
    return page._replace(blocks=page.blocks.compress(kept, axis=1), tree=tree, wording=wording)


def _with_other_clues(page: PageOutline, random: np.random.Generator) -> PageOutline:
    """As if the page had meaningless class names, or a misleading one, another language, or no address."""
    elements, wording = page.elements, page.wording
    loss = random.choice([0, 0.3, 0.6, 1], p=[0.3, 0.35, 0.2, 0.15])
    _, name = np.unique(elements.names, return_inverse=True)
    names = np.where((random.random(name.max() + 1) < loss)[name] & (elements.names > 0), 0, elements.names)
    hints = elements.hints & ~_WORD_HINTS[random.random(len(_WORD_HINTS)) < loss].sum()
    _, style = np.unique(elements.style, return_inverse=True)
    hints |= (random.choice(_WORD_HINTS, style.max() + 1) * (random.random(style.max() + 1) < 0.03))[style]
    if random.random() < 0.2:
        wording = wording._replace(words=np.zeros_like(wording.words))
    genre = tuple(clue and random.random() < 0.6 for clue in page.genre)
    return page._replace(elements=elements._replace(names=names, hints=hints), wording=wording, genre=genre)
