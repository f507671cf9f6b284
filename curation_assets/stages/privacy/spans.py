"""Moved to `text.pii.spans`."""

from curation_assets.text.pii.spans import mask

__all__ = ["mask"]
