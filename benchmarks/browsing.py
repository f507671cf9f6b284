"""Search, the browser and the questions of lineage on a million documents.

`python benchmarks/browsing.py [MB] [--rebuild]`.

The store is built once and kept. Its catalogues and its index are written anew each time.
"""

import re
import shutil
import subprocess
import sys
import time

import inputs
import requests
from harness import CURATE, WORK, Trial, show

PHRASES = ["the", "of the", "new york", "climate change", "no such phrase anywhere"]


class Kept(Trial):
    def __init__(self, megabytes, rebuild):
        name = f"browsing-{megabytes}"
        self.folder = WORK / "projects" / name
        if rebuild or not (self.folder / "built").exists():
            super().__init__(name, inputs.jsonl("short", megabytes, 8) / "*.jsonl", {})
            for tag, words in ("first", 70), ("before", 80):
                self.curate("tag", tag, self.run("--set", f"sources.web.rules.min_words={words}").json["version"])
            self.run()
            (self.folder / "built").touch()
        shutil.rmtree(self.folder / "data/curate/search", ignore_errors=True)

    def value(self, query):
        return int(self.curate("sql", query, "--format", "csv").output.split()[1])


def search(trial):
    show("the catalogue", f"{trial.curate('search', '--dropped', 'warm').seconds:.1f} s, with the dropped texts' index")
    first, size = trial.curate("search", "warm"), trial.value("SELECT sum(strlen(text)) FROM corpus")
    show("the index: MB/s a core", f"{size / 1e6 / first.own_seconds:.0f} ({first.seconds:.0f} s)")
    patterns = (r"(?i)(^|[^\pL\pN])" + r"[^\pL\pN]+".join(phrase.split()) + r"($|[^\pL\pN])" for phrase in PHRASES)
    counts = ", ".join(f"count_if(regexp_matches(text, '{pattern}'))" for pattern in patterns)
    scans = trial.curate("sql", f"SELECT {counts} FROM corpus", "--json").json["rows"][0].values()
    for phrase, scanned in zip(PHRASES, scans, strict=True):
        found = trial.curate("search", phrase, "--json").json["count"]
        show(f"search '{phrase}': {found:,}, and a scan {scanned:,}", f"{trial.best('search', phrase):.2f} s")


def pages(trial):
    started = time.perf_counter()
    with subprocess.Popen([*CURATE, "browse", "--port", "0"], cwd=trial.folder, stdout=subprocess.PIPE) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline().decode())[0]
            show("curate browse, until it listens", f"{time.perf_counter() - started:.1f} s")
            duplicate = re.search(r'data-key="(\d+)"', requests.get(f"{url}/?stage=dedup").text)[1]
            key = re.search(r'data-key="(\d+)"', requests.get(url).text)[1]
            rule = re.search(r'href="(/threshold[^"]+)">min_usefulness', requests.get(f"{url}/rules").text)[1]
            rule = rule.replace("&amp;", "&")
            paths = ["/", "/?page=500", "/?verdict=all&signal=words&min=90&max=99", "/?domain=site7.example"]
            paths += ["/?q=climate+change", "/?q=of+the", f"/document?key={key}", f"/document?key={duplicate}"]
            paths += ["/rules", rule, "/compare", "/compare?with=first", "/?not_in=before", "/?version=before"]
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
    sizes = [int(argument) for argument in sys.argv[1:] if argument.isdecimal()]
    trial = Kept(sizes[0] if sizes else 540, "--rebuild" in sys.argv)
    show("documents", f"{trial.value('SELECT count(*) FROM decisions'):,}")
    for suite in search, pages, questions:
        suite(trial)
