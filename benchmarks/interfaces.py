"""Times each feature's first run from the command line, from Python and from Dagster. Needs ../shared.

usage: python benchmarks/interfaces.py [FEATURE...]

The text is made from C4's, which no stage was tuned on. Python is a process that has imported `Project` and run it
before, as a notebook has. Dagster is a run that the sensor of `curate ui` launches, without its time in the queue.
"""

import sys
import time

import inputs
from harness import DATA, Trial, show

from curation_assets import Project

CODE = "def tidy(text): return text.replace('  ', ' ')\ndef sizes(texts): return [len(text) for text in texts]"
OWN = {"transforms": {"tidy": "mine.py:tidy"}, "signals": {"size": {"function": "mine.py:sizes", "batch": True}}}
BENCHMARKS = {"gsm8k": str(DATA / "benchmarks/gsm8k/*")}

# Each feature's keys of the source, and of the recipe.
FEATURES = {
    "default": ({}, {}),
    "own_code": (OWN | {"cap": {"by": "domain", "documents": 2}}, {}),
    "quality": ({"quality": {"signal": "usefulness", "keep_top": 0.3, "per": "topic"}}, {}),
    "semantic": ({"dedup": {"semantic": True}}, {}),
    "paraphrases": ({}, {"decontaminate": {"benchmarks": BENCHMARKS, "paraphrases": True}}),
    "packing": ({}, {"shards": {"sequence_length": 2048, "packing": "best_fit"}}),
    "tokenizer": ({}, {"tokenizers": {"mine": {"vocabulary": 8192}}, "tokenizer": "mine"}),
}
FILES = {"pdf": DATA / "pdf/jose/*.pdf", "wikipedia": DATA / "dumps/enwiki-latest*.bz2", "warc": None}


def three_ways(label, path, source, recipe):
    def trial():
        made = Trial("interfaces", path, source, workers=2, automation={"poll_seconds": 1}, **recipe)
        (made.folder / "mine.py").write_text(CODE)
        return made

    command = trial().run().seconds
    folder, started = trial().folder, time.perf_counter()
    Project(folder).run()
    python = time.perf_counter() - started
    queued, running = trial().launch()
    show(label, f"{command:6.1f} {python:6.1f} {running:7.1f} {queued:6.1f}")


if __name__ == "__main__":
    Project(Trial("warm", inputs.jsonl("web_c4", 1, 1), {}).folder).run()
    show("seconds", "curate Python Dagster queued")
    for name in sys.argv[1:] or [*FEATURES, *FILES]:
        if name in FILES:
            three_ways(name, FILES[name] or inputs.crawl(), {}, {})
        large = 10 if name == "semantic" else 100  # It embeds every document.
        for megabytes in (1, large) if name in FEATURES else ():
            three_ways(f"{name}, {megabytes} MB", inputs.jsonl("web_c4", megabytes, 1), *FEATURES[name])
