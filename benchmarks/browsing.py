"""Search, the browser and the questions of lineage on a million documents: `python benchmarks/browsing.py [MB]`."""

import re
import subprocess
import sys
import time

import inputs
import requests
from harness import CURATE, Trial, show

PHRASES = ["the", "of the", "new york", "climate change", "no such phrase anywhere"]


def search(trial):
    trial.curate("search", "--dropped", "warm")  # This writes the catalogue.
    first = trial.curate("search", "warm")
    [size] = trial.curate("sql", "SELECT sum(strlen(text)) FROM corpus", "--format", "csv").output.split()[1:]
    show("the index: MB/s a core", f"{int(size) / 1e6 / first.own_seconds:.0f} ({first.seconds:.0f} s)")
    for phrase in PHRASES:
        pattern = r"(?i)(^|[^\pL\pN])" + r"[^\pL\pN]+".join(phrase.split()) + r"($|[^\pL\pN])"
        query = f"SELECT count(*) FROM corpus WHERE regexp_matches(text, '{pattern}')"
        scanned = trial.curate("sql", query, "--format", "csv").output.split()[1]
        found = trial.curate("search", phrase, "--json").json["count"]
        show(f"search '{phrase}': {found:,}, and a scan {int(scanned):,}", f"{trial.best('search', phrase):.2f} s")


def pages(trial):
    with subprocess.Popen([*CURATE, "browse", "--port", "0"], cwd=trial.folder, stdout=subprocess.PIPE) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline().decode())[0]
            key = re.search(r'data-key="(\d+)"', requests.get(url).text)[1]
            rule = re.search(r'href="(/threshold[^"]+)">min_usefulness', requests.get(f"{url}/rules").text)[1]
            rule = rule.replace("&amp;", "&")
            paths = ["/", "/?page=500", "/?verdict=all&signal=words&min=90&max=99", "/?domain=site7.example"]
            paths += ["/?q=climate+change", "/?q=of+the", f"/document?key={key}", "/rules", rule, "/compare"]
            for path in [*paths, *(f"{rule}&part=effect&limit={limit}" for limit in (0.2, 0.7))]:
                seconds = []
                for _ in range(2):
                    started = time.perf_counter()
                    requests.get(url + path).raise_for_status()
                    seconds.append(time.perf_counter() - started)
                show(f"{path}: first, again", f"{seconds[0]:.2f} s, {seconds[1]:.2f} s")
        finally:
            server.terminate()


def questions(trial):
    everything = ["sql", "SELECT max(COLUMNS(*)) FROM corpus JOIN signals USING (key)"]
    for arguments in everything, ["report"], ["diff", "before"], ["show"]:
        done = trial.curate(*arguments)
        show(f"curate {' '.join(arguments)}", f"{done.seconds:.1f} s, {done.peak_mb:.0f} MB")


if __name__ == "__main__":
    megabytes = int(sys.argv[1]) if sys.argv[1:] else 540
    trial = Trial("browsing", inputs.jsonl("short", megabytes, 8) / "*.jsonl", {})
    trial.curate("tag", "before", trial.run("--set", "sources.web.rules.min_words=80").json["version"])
    show("documents", f"{trial.run().json['funnel']['web'][0]['documents']:,}")
    for suite in search, pages, questions:
        suite(trial)
