import pytest

from curation_assets.resources.errors import RecipeError

LETTER = "Thank you for writing to us about the garden. For more, write to ann@example.org"
DIRECTORY = "Ann ann@example.org (212) 555-0123, Bob bob@example.org (212) 555-0124"


def test_the_final_text_is_masked_and_the_finds_are_signals(bench):
    bench.source([LETTER, DIRECTORY, "Nothing personal."], pii=True).run()
    assert bench.corpus()[::2] == [LETTER.replace("ann@example.org", "<EMAIL>"), "Nothing personal."]
    signals = bench.sql("SELECT pii_count, pii_email, pii_phone, pii_density FROM signals ORDER BY key")
    assert signals[0] == (1, 1, 0, pytest.approx(15 / len(LETTER)))
    assert [row[:3] for row in signals[1:]] == [(4, 2, 2), (0, 0, 0)]


@pytest.mark.parametrize(("limit", "reason"), [("max_density=0.5", "pii_density"), ("max_spans=3", "pii_count")])
def test_a_limit_drops_without_searching_again(bench, limit, reason):
    bench.source([LETTER, DIRECTORY], pii=True).run()
    result = bench.run(set=[f"sources.web.pii.{limit}"])
    assert "web/pii_spans" in result.reused
    assert bench.project().sql("SELECT reason FROM decisions ORDER BY key", result.version.id).rows() == [
        (None,),
        (reason,),
    ]


def test_without_masking_the_text_stays(bench):
    bench.source([LETTER], pii={"mask": False}).run()
    assert bench.corpus() == [LETTER]


def test_an_unknown_region_is_refused(bench):
    with pytest.raises(RecipeError, match="'UK' is not a country code"):
        bench.source([LETTER], pii={"phone_regions": ["UK"]}).run()
