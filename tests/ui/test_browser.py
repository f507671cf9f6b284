"""`curate ui` on the sample, with its real web server and daemon, in Chromium.

CURATE_SCREENSHOTS names a folder for pictures of the pages.
"""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from curation_assets.sample.writing import write_sample
from tests.ui.server import PATIENCE, checks_of, serving, until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")]

MARKUP = "![a](/a.png)<b>b</b>"


@contextmanager
def browsing(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=url, viewport={"width": 1600, "height": 1000})
        # A function in place of the pattern would hold every request back while the test sleeps.
        page.route(re.compile(f"^(?!{re.escape(url)})"), lambda route: route.abort())
        page.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        try:
            yield page
        finally:
            picture(page, "last")


def picture(page, name):
    if folder := os.environ.get("CURATE_SCREENSHOTS"):
        page.wait_for_timeout(3000)
        page.screenshot(path=Path(folder) / f"{name}.png")


def test_operating_the_sample(bench, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    recipe = write_sample(bench.path)
    recipe.write_text(recipe.read_text() + "workers: 1\nautomation: {poll_seconds: 10}\n")
    pl.DataFrame({"text": [MARKUP]}).write_parquet(bench.path / "notes" / "notes.parquet")
    recipe.write_text(recipe.read_text().replace("notes: 0.3, code: 0.1", "notes: 0.002, code: 0.1"))
    first = bench.project().run(workers=0).version
    with serving(recipe) as server, browsing(server.url) as page:
        assert all(check for node in server.nodes().values() for check in checks_of(node).values())
        page.goto("/assets/web/filtered")
        expect(page.get_by_role("img", name="histogram").first).to_be_visible()
        expect(page.get_by_text("browse what rules drops")).to_be_visible()
        page.get_by_text("sample", exact=True).scroll_into_view_if_needed()
        picture(page, "decider")
        page.goto("/assets/notes/documents")
        expect(page.get_by_text(MARKUP, exact=True)).to_be_attached()

        # An edit shows on the page that `curate ui` names, and "Materialize unsynced" makes the new corpus current.
        page.goto("about:blank")
        recipe.write_text(recipe.read_text().replace("min_words: 50", "min_words: 5"))
        planned = {tuple(step.node) for step in bench.project().plan() if step.status != "up to date"}
        until(lambda: (shown := server.shown())[0] == shown[1] == planned | {("corpus_version", None)})
        assert "rules.min_words: 50 -> 5" in server.check("shards", "matches_recipe")[1]
        page.goto(server.landing)
        expect(page.get_by_text("Unsynced").first).to_be_visible()
        picture(page, "edited")
        page.get_by_role("button", name="Materialize all").locator("xpath=following::button[1]").click()
        page.get_by_text("Materialize unsynced").click()
        page.get_by_role("button", name=re.compile(r"Materialize [1-9]\d* assets")).click()
        until(lambda: len(server.runs()) == 2)
        page.goto("about:blank")
        assert server.end_of(server.runs()[0]["id"]) == "SUCCESS"
        assert bench.project().version().id != first.id
        assert server.shown() == (set(), set(), set())
