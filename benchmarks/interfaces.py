"""Times each feature from the command line, from Python and from Dagster. Needs ../shared.

usage: python benchmarks/interfaces.py [FEATURE...]

The text is made from C4's, which no stage was tuned on. Python is a process that has imported `Project` and run it
before, as a notebook has. Dagster is a run that the sensor of `curate ui` launches, without its time in the queue.
"""

import sys
import time

import inputs
import readers
from harness import DATA, WORK, Trial, show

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
PHRASE = "at the end of the"
# What is done with a finished corpus, in this order: as a command, and as a call.
OPERATIONS = [
    (["search", PHRASE], lambda project: project.search(PHRASE)),
    (["search", "people"], lambda project: project.search("people")),
    (["show"], lambda project: project.show()),
    (["explain", "d7"], lambda project: project.explain("d7")),
    (["whatif", EDIT := "sources.web.rules.min_words=80"], lambda project: project.whatif(EDIT)),
    (["sql", QUERY := "SELECT domain, count(*) FROM corpus GROUP BY 1"], lambda project: project.sql(QUERY)),
    (["takedown", "d7"], lambda project: project.takedown("d7")),
    (["run"], lambda project: project.run()),
    (["gc", "--purge", "--yes"], lambda project: project.purge(True)),
]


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


def read(name, copies):
    path = WORK / "projects" / name
    path.write_bytes(readers.INPUTS[name](copies))
    source = {"preset": "code"} if name.startswith(("repositories", "notebooks")) else {}
    three_ways(f"{name}, {path.stat().st_size / 1e6:.0f} MB", path, source | {"dedup": False}, {})  # They are copies.


def operations(megabytes):
    """Dagster has no button for these."""
    commands, calls = (Trial(name, inputs.jsonl("web_c4", megabytes, 1), {}) for name in ("commands", "calls"))
    commands.run(), calls.run()
    for arguments, call in OPERATIONS:
        command, started = commands.curate(*arguments).seconds, time.perf_counter()
        call(Project(calls.folder))
        show(f"{' '.join(arguments)[:50]}, {megabytes} MB", f"{command:6.1f} {time.perf_counter() - started:6.1f}")


if __name__ == "__main__":
    Project(Trial("warm", inputs.jsonl("web_c4", 1, 1), {}).folder).run()
    show("seconds", "curate Python Dagster queued")
    for name in sys.argv[1:] or [*FEATURES, "warc", *readers.INPUTS, "operations"]:
        if name in FEATURES:
            for megabytes in 1, 10 if name == "semantic" else 100:  # It embeds every document.
                three_ways(f"{name}, {megabytes} MB", inputs.jsonl("web_c4", megabytes, 1), *FEATURES[name])
        elif name in readers.INPUTS:
            read(name, 1), read(name, 10)
        elif name == "warc":
            three_ways(name, inputs.crawl(), {}, {})
        else:
            operations(1), operations(1000)
