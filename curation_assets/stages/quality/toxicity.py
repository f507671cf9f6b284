"""The toxicity stage: any classifier, with high scores dropped."""

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import above
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Name, Settings
from curation_assets.stages.quality.scoring import apply_classifier


class Toxicity(Settings):
    """Drop documents that a classifier finds toxic."""

    classifier: Name = "toxic_bert"
    """A name from `classifiers` or a published model, which gives toxic text high scores."""
    max_score: float | None = 0.5
    """Drop what scores higher; null only scores. The default is where a probability tips."""


@source_stage(Stage.TOXICITY, "toxicity", Toxicity)
def drop_toxic(flow: Flow, toxicity: Toxicity) -> None:
    key = f"sources.{flow.name}.toxicity.classifier"
    apply_classifier(flow, toxicity.classifier, asset="toxicity_scores", signals={"score": "toxicity_score"}, key=key)
    flow.drop(
        above("toxicity_score", toxicity.max_score, stage="toxicity", reason="toxic", setting="toxicity.max_score")
    )
