"""The `curate` command. A module here with a `command` adds one, and imports what it needs only once it runs."""

import importlib
import logging
import os
import pkgutil
from typing import Any

import click

from curation_assets.resources.errors import CurateError, nearest
from curation_assets.resources.workers import collect_rarely


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if self.get_command(ctx, module.name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in (module.name for module in pkgutil.iter_modules(__path__)):
            return None
        return getattr(importlib.import_module(f"{__name__}.{cmd_name}"), "command", None)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not self.get_command(ctx, args[0]) and not args[0].startswith("-"):
            ctx.fail(f"no command is called '{args[0]}'; {nearest(args[0], self.list_commands(ctx))}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly, as `| head` expects.
        except (CurateError, OSError) as error:
            from curation_assets.cli.output import printable

            named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
            click.echo(f"Error: {printable(named or str(error))}", err=True)
            for note in getattr(error, "__notes__", ()):
                click.echo(printable(note), err=True)
            ctx.exit(error.exit_code if isinstance(error, CurateError) else 1)


@click.group("curate", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="curation-assets")
def main() -> None:
    """Turn web crawls and text collections into pretraining data."""
    collect_rarely()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # NumPy's threads would spin for a while after its import.
    logger = logging.getLogger("curate")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
