"""What the report and the browser share: their style, and templates in which crawled text is always escaped."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

TEMPLATES = Path(__file__).parent / "templates"
STYLE = TEMPLATES / "style.css"


def templates(*folders: Path) -> Environment:
    loader = FileSystemLoader([*folders, TEMPLATES])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"number": number, "short": _short, "percent": _percent, "code": _code}
    return environment


def number(value: object) -> str:
    if value is None or isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    return f"{value:,.0f}" if float(value).is_integer() or abs(value) >= 1000 else f"{value:.3g}"


def _short(value: float) -> str:
    for size, suffix in (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= size:
            return f"{value / size:.3g}{suffix}" if abs(value) < 999.5 * size else f"{value / size:,.0f}{suffix}"
    return number(value)


def _code(text: str) -> Markup:
    """Our own descriptions, which put names between backticks."""
    pieces = (Markup("<code>{}</code>").format(piece) if n % 2 else piece for n, piece in enumerate(text.split("`")))
    return Markup().join(pieces)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
