"""Users' SQL in a recipe: which columns it names, and whether it is fit to decide a corpus."""

import re

_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|(?P<dot>\.?)(?:"(?P<quoted>(?:[^"]|"")+)"|(?P<bare>[^\W\d]\w*)(?P<call>\s*\()?)"""
)
_UNREPEATABLE = {"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "now", "today", "get_current_timestamp"}
_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}


def names_in(sql: str, *, dotted: bool = True) -> set[str]:
    """Every word that may name a column, in lower case; without `dotted`, not those that follow a dot."""
    tokens = (token for token in _TOKEN.finditer(sql) if not token["call"] and (dotted or not token["dot"]))
    return {name.replace('""', '"').lower() for token in tokens if (name := token["quoted"] or token["bare"])}


def checked_sql(sql: str) -> str:
    """A validator for settings: one expression, which gives the same answer on every run."""
    import duckdb

    try:
        duckdb.SQLExpression(sql)
        single = len(duckdb.extract_statements(f"SELECT ({sql}\n)")) == 1
    except duckdb.Error as error:
        raise ValueError(f"not a SQL expression: {str(error).splitlines()[0]}") from None
    if not single:
        raise ValueError("must be one SQL expression")
    calls = {token["bare"].lower() for token in _TOKEN.finditer(sql) if token["call"]}
    if unrepeatable := (calls & _UNREPEATABLE) | (names_in(sql) & _CLOCKS):
        raise ValueError(f"{min(unrepeatable)} would give another corpus on each run; to sample, use hash(id) % 100")
    return sql
