"""The browser and the report in Chromium, at the widths of a desk and of a phone."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")]


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(params=[1280, 600, 390])
def page(chromium, site, request):
    context = chromium.new_context(base_url=site.url, viewport={"width": request.param, "height": 800})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, asked, errors = context.new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", errors.append)
    page.route(lambda url: not url.startswith((site.url, "file:")), lambda route: route.abort())
    expect.set_options(timeout=30_000)
    yield page
    context.close()
    assert errors == []
    assert [url for url in asked if not url.startswith((site.url, "file:")) or "/leak" in url] == []


def assert_readable(page):
    assert page.title() not in ("owned", "1")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    widths = page.locator(".text:visible").evaluate_all("all => all.map(text => text.clientWidth)")
    assert min(widths, default=300) >= 300, page.url


def test_every_page_fits_and_keeps_hostile_text_as_text(page, site, no_processes):
    paths = ["/?q=owned", "/?verdict=all", "/rules", "/threshold?source=web&rule=3", "/compare"]
    for path in [*paths, *(f"/document?key={site.keys[name]}" for name in ("hostile", "copy", "leak"))]:
        assert page.goto(path).ok
        assert_readable(page)
    site.cli("report", "--out", site.path / "report.html")
    page.goto((site.path / "report.html").as_uri())
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert_readable(page)


def test_reading_and_marking_by_keyboard(page, site):
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type("write to\n")
    expect(page.locator("h1")).to_contain_text("1 kept document")
    expect(page).to_have_url(f"{site.url}/?q=write+to&verdict=kept")
    page.wait_for_load_state()
    page.keyboard.press("j")
    page.keyboard.press("b")
    expect(page.locator("[data-mark=bad]")).to_have_attribute("aria-pressed", "true")
    assert "<EMAIL>" in (site.path / "marked-bad.jsonl").read_text()
    page.keyboard.press("Enter")
    expect(page.locator(".whole .found")).to_have_text("Write to")
    page.wait_for_load_state()
    page.keyboard.press("b")
    expect(page.locator("#status")).to_have_text("The mark is removed.")


def test_dragging_a_threshold(page, site):
    page.goto("/rules")
    page.get_by_role("link", name="min_words").click()
    expect(page.locator(".effect")).to_contain_text("−0 documents")
    page.wait_for_load_state()
    box = page.locator("#slider").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.7, box["y"] + 50, steps=8)
    page.mouse.up()
    limit = page.locator("[name=limit]").input_value()
    [outcome] = site.project().whatif(f"sources.web.rules.min_words={limit}")
    expect(page.locator(".effect")).to_contain_text(f"At {limit}:")
    expect(page.locator(".effect")).to_contain_text(f"−{outcome.lost.documents} documents")
    assert outcome.lost.documents
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == f"min_words: {limit}"
    page.reload()
    expect(page.locator(".effect")).to_contain_text(f"At {limit}:")
