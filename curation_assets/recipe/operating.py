"""The recipe keys of sensors, schedules and checks. None of them changes a corpus."""

from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PositiveInt, StringConstraints, model_validator

from curation_assets.recipe.settings import Settings, Share, recipe_keys


def _cron(expression: str) -> str:
    from croniter import croniter

    if len(expression.split()) not in (1, 5) or not croniter.is_valid(expression, strict=True):
        raise ValueError(f"must be five cron fields, such as '0 3 * * *', not {expression!r:.60}")
    return expression


def _timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"must be a time zone such as 'Europe/Paris', not {name!r:.60}") from None


class Automation(Settings):
    """What starts runs while `curate ui` is up."""

    on_snapshot: bool | None = None
    """Update the corpus when a snapshot is complete, changes or goes. By default on, unless there is a `schedule`."""

    on_edit: bool = False
    """Rebuild what an edit of the recipe affects. Off, the affected assets are only flagged."""

    schedule: Annotated[str, AfterValidator(_cron)] | None = None
    """A cron expression for when to take in the snapshots that are complete by then."""

    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    """The time zone of `schedule`."""

    marker: Annotated[str, StringConstraints(pattern=r"^[\w.-]*\w$")] = "_SUCCESS"
    """The file by which a writer says that a snapshot is complete. The default is Hadoop's and Spark's."""

    require_marker: bool = False
    """Wait for the marker. Off, a snapshot is also complete once two polls list the same files."""

    poll_seconds: PositiveInt = 20
    """How often the inputs are listed. The default is our choice."""

    crawl_poll_seconds: PositiveInt = 3600
    """How often Common Crawl is asked for its crawls. It publishes about one a month, and blocks eager clients."""

    prefix: Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=64)] | None = None
    """Put before every name in Dagster, so that several recipes can share one instance."""

    @property
    def follows_snapshots(self) -> bool:
        return self.schedule is None if self.on_snapshot is None else self.on_snapshot


class Checks(Settings):
    """Bounds on the share of a snapshot's documents that is kept. A failed check warns, and stops nothing."""

    min_keep_rate: Share = 0.01
    """The least that a source may keep. A broken stage or a wrong language code keeps almost nothing."""

    max_keep_rate: Share = 1
    """The most that a source may keep."""

    max_keep_rate_jump: Share = 0.2
    """How far a decider's keep rate may lie from its median over the five snapshots before."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_keep_rate > self.max_keep_rate:
            raise ValueError("min_keep_rate is above max_keep_rate")
        return self


@recipe_keys
class Operating(Settings):
    automation: Automation = Field(default_factory=Automation)
    """What starts runs while `curate ui` is up."""

    checks: Checks = Field(default_factory=Checks)
    """Bounds on keep rates."""
