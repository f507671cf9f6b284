"""All that a plug-in needs. Our own stages, readers, extractors, classifiers and shard formats are added the same way.

A plug-in is a file or an installed module, named in a recipe's `plugins`. The manual's page "Your own code" has one
of each kind.
"""

from curation_assets.engine.artifact import Artifact, Check, Output
from curation_assets.engine.asset import Asset, Unhashed
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Part
from curation_assets.engine.rules import Rule, above, below
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import Stage, corpus_stage, source_stage
from curation_assets.io.extractors import EXTRACTORS, Extracted, Extractor, Page
from curation_assets.io.readers.reader import READERS, Input, Reader
from curation_assets.io.records import BadRecord, DamagedFile, Document, NoText, Row
from curation_assets.recipe.settings import Settings, Share, recipe_keys, source_keys
from curation_assets.stages.quality.classifiers import Classifier, Scorer, classifier_kind
from curation_assets.stages.shards.formats import SHARD_FORMATS, Block, Encoding, ShardFormat
from curation_assets.text.edits import edits_between

__all__ = [
    "EXTRACTORS",
    "READERS",
    "SHARD_FORMATS",
    "Artifact",
    "Asset",
    "BadRecord",
    "Batch",
    "Block",
    "Check",
    "Classifier",
    "DamagedFile",
    "Document",
    "Encoding",
    "Extracted",
    "Extractor",
    "Flow",
    "Graph",
    "Input",
    "Job",
    "NoText",
    "Output",
    "Page",
    "Part",
    "Reader",
    "Row",
    "Rule",
    "Scorer",
    "Settings",
    "ShardFormat",
    "Share",
    "Stage",
    "Unhashed",
    "above",
    "below",
    "classifier_kind",
    "corpus_stage",
    "edits_between",
    "recipe_keys",
    "source_keys",
    "source_stage",
]
