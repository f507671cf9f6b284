"""The arithmetic of banding: which pairs of documents get compared."""

RECALL = 0.99
"""The least share of pairs at the threshold that chosen bands propose."""


def match_probability(similarity: float, bands: int, rows: int) -> float:
    """The chance that two documents of this Jaccard similarity agree in all rows of at least one band."""
    return 1 - (1 - similarity**rows) ** bands


def s_curve(bands: int, rows: int, steps: int = 20) -> list[tuple[float, float]]:
    """(similarity, match probability) at even steps from 0 to 1."""
    return [(step / steps, match_probability(step / steps, bands, rows)) for step in range(steps + 1)]


def choose_bands(threshold: float, hashes: int) -> tuple[int, int]:
    """(bands, rows): the longest bands, and so the fewest false candidates, that reach `RECALL` at the threshold."""
    for rows in range(hashes, 1, -1):
        if match_probability(threshold, hashes // rows, rows) >= RECALL:
            return hashes // rows, rows
    raise ValueError(f"{hashes} hashes cannot find {RECALL:.0%} of pairs at {threshold}: raise hashes or threshold")
