"""The time of a five-value ablation, and the worked examples of docs/experiments.md.

python benchmarks/experiments.py            the timed ablation
python benchmarks/experiments.py EXAMPLE... filters, dedup, spoilt, spoilt_gpt, curve, regmix, doremi, doremi_gpt, all
"""

import json
import random
import sys
from itertools import islice

from harness import DATA, WORK, Trial, show

from curation_assets.io.examples import read_texts

FOLDER = WORK / "experiments"
WEB = str(DATA / "reference/fineweb_verdicts.parquet")
FOOTER = "Share this page with a friend. Sign up for our newsletter today. Accept all cookies to go on reading.\n"
GPT = ["--proxy", "gpt", "--tokens", "200K", "--set", "experiments.gpt.width=64"]


def texts(name):
    return list(read_texts(DATA / f"text/{name}.jsonl.gz"))


def written(name, documents):
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / f"{name}.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
    return str(path)


def web_project(name, path=WEB, **source):
    evaluate = {
        "wiki": written("wiki", [text[:3000] for text in texts("wiki_en")]),
        "news": {"path": written("news", texts("labelled_neardup_articles")[:200]), "held_out": True},
        "arc": {"path": str(DATA / "benchmarks/arc/arc_challenge.jsonl"), "held_out": True},
    }
    return Trial(name, path, source, experiments={"evaluate": evaluate})


def timed():
    project = web_project("ablation")
    arguments = ["ablate", "--vary", "sources.web.rules.min_words=50,100,200,400,800", "--workers", 2, "--json"]
    first, again = project.curate(*arguments), project.curate(*arguments)
    label = f"five values, three seeds, {first.json['tokens']:,} tokens each"
    show(f"Ablation from an empty store: {label}", f"{first.seconds:.1f} s, {first.peak_mb:.0f} MB")
    show("The same again", f"{again.seconds:.1f} s, {again.json['trained']} proxies trained")


def filters():
    return web_project("filters"), ["ablate", "--vary", "sources.web.preset=none,c4,gopher,web"]


def dedup():
    """Many licences are near-copies of each other."""
    path = written("with_licences", [*read_texts(WEB), *texts("neardup_licences")])
    values = "false,{near: false},{near: {threshold: 0.8}},{near: {threshold: 0.5}}"
    return web_project("dedup", path, preset="none"), ["ablate", "--vary", f"sources.web.dedup={values}"]


def spoilt():
    """Half of the documents give way to copies of 20 others, and a footer follows every third line."""
    clean, pick = texts("web_c4"), random.Random(0).choice
    repeated = [text if number % 2 else pick(clean[:20]) for number, text in enumerate(clean)]
    lines = [text.splitlines(keepends=True) for text in repeated]
    footed = ["".join(FOOTER * (n % 3 == 0) + line for n, line in enumerate(own)) for own in lines]
    project = web_project("spoilt", "clean.jsonl", preset="none")
    for name, documents in {"clean": clean, "spoilt": footed}.items():
        (project.folder / f"{name}.jsonl").symlink_to(written(name, documents))
    return project, ["ablate", "--vary", "sources.web.path=clean.jsonl,spoilt.jsonl"]


def spoilt_gpt():
    project, arguments = spoilt()
    return project, [*arguments, *GPT]


def curve():
    """Common Crawl texts by topic, at one budget: all of them, the most useful 30%, and the curve."""
    project = web_project("curve", str(DATA / "topics/web.parquet"), preset="none", rules={"min_usefulness": 0})
    mixture = {"tokens": "4M", "max_epochs": 7, "pools": {"web": "topic"}, "redistribute": True}
    values = "{signal: usefulness, drop: 0.7, steepness: 0},{signal: usefulness},false"
    arguments = ["--set", f"mixture={json.dumps(mixture)}", "--tokens", "4M", "--seeds", "5"]
    return project, ["ablate", "--vary", f"mixture.quality_curve={values}", *arguments]


def regmix():
    """Six sources. Three give documents to choose by, and others that only the confirmation sees."""
    names = {"web": "web_c4", "books": "books", "code": "code"}
    sources = {name: {"path": str(DATA / f"text/{file}.jsonl.gz"), "preset": "none"} for name, file in names.items()}
    evaluate = {}
    for name, file in {"wiki": "wiki_en", "science": "science_arxiv_abstracts", "maths": "math_gsm8k_train"}.items():
        documents = texts(file)
        random.Random(0).shuffle(documents)
        count, cut = min(len(documents) // 4, 150), (text[:4000] for text in documents)
        evaluate[name] = written(f"{name}_choose", islice(cut, count))
        evaluate[f"{name}_test"] = {"path": written(f"{name}_test", islice(cut, count)), "held_out": True}
        sources[name] = {"path": written(f"{name}_train", documents[2 * count :]), "preset": "none"}
    experiments = {"evaluate": evaluate, "tokens": "500K"}
    return Trial("search", "", sources=sources, mixture={"tokens": "3M"}, experiments=experiments), ["mix", "search"]


def doremi():
    project, arguments = regmix()
    return project, [*arguments, "--method", "doremi"]


def doremi_gpt():
    project, arguments = doremi()
    return project, [*arguments, *GPT]


EXAMPLES = {own.__name__: own for own in (filters, dedup, spoilt, spoilt_gpt, curve, regmix, doremi, doremi_gpt)}

if __name__ == "__main__":
    if not sys.argv[1:]:
        timed()
    for name in EXAMPLES if sys.argv[1:] == ["all"] else sys.argv[1:]:
        project, arguments = EXAMPLES[name]()
        timing = project.curate(*arguments, "--plot", FOLDER / f"{name}.png")
        print(f"$ curate {' '.join(arguments)}   # {timing.seconds:.0f} s\n{timing.output}", flush=True)
