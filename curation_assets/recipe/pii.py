"""The settings for personal data, which also bind the stages that send text elsewhere."""

from pydantic import Field, NonNegativeInt, field_validator

from curation_assets.recipe.settings import Settings, Share
from curation_assets.text.pii.detector import Kind
from curation_assets.text.pii.spans import KINDS, PHONE_REGIONS, Masking


class Pii(Settings):
    """Find personal data and credentials, and mask them in the final text."""

    kinds: tuple[Kind, ...] = Field(KINDS, min_length=1)
    """What to look for. `ip` is public IPv4 and IPv6 addresses; `secret` is private keys, tokens and passwords."""

    mask: bool = True
    """Without it the text stays as it is, and only the signals and limits apply."""

    replacements: dict[Kind, str] = {}
    """What stands in for each kind. By default its tag, such as `<EMAIL>`."""

    phone_regions: tuple[str, ...] = PHONE_REGIONS
    """Countries whose numbers are known without a country code or a word such as "Tel.". North American layouts
    are always known."""

    examples: bool = True
    """Whether to mask addresses that belong to no person too: those at domains reserved for examples (RFC 2606), and
    well-known name servers such as 8.8.8.8. The preset `code` leaves them, because tests are full of them."""

    max_density: Share | None = None
    """Drop a document when a larger share of its bytes is personal data."""

    max_spans: NonNegativeInt | None = None
    """Drop a document with more finds than this. Dolma uses 5."""

    @field_validator("phone_regions")
    @classmethod
    def _known_regions(cls, regions: tuple[str, ...]) -> tuple[str, ...]:
        from phonenumbers import SUPPORTED_REGIONS

        if unknown := set(regions) - SUPPORTED_REGIONS:
            raise ValueError(f"'{min(unknown)}' is not a country code such as GB or DE")
        return regions

    def masking(self) -> Masking:
        kinds = tuple(kind for kind in KINDS if kind in self.kinds)
        return Masking(kinds, self.phone_regions, self.examples, self.replacements)


def masking_of(source: Settings) -> Masking | None:
    """How a source's personal data is masked, or None if its recipe leaves it in the text."""
    pii: Pii | None = getattr(source, "pii", None)
    return pii.masking() if pii and pii.mask else None
