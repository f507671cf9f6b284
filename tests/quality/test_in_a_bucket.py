import numpy as np
import pytest

from tests.embedding_model import write_embedding_model


@pytest.mark.slow
def test_every_kind_gives_the_same_in_a_bucket(make_bench, bucket, chat, write_texts, pretrained, tmp_path):
    texts = write_texts(50, np.linspace(0, 1, 50))
    chat.script = lambda prompt: prompt.upper() if prompt in texts else f"Score: {min(5, prompt.count('cell'))}"
    asking = {"model": "judge", "endpoint": {"url": chat.url}}
    classifiers = {
        "hq": pretrained,
        "head": {"kind": "embedding", "positives": "good.jsonl", "negatives": "bad.jsonl"},
        "edu": {"kind": "llm", "sample": "web"} | asking,
        "wiki": {"kind": "perplexity", "reference": "good.jsonl"},
    }
    recipe = {
        "sources": {
            "web": {"path": "web.jsonl", "preset": "none", "quality": {"classifier": ["hq", "head"], "keep_top": 0.3}},
            "anew": {"preset": "none", "rephrase": {"source": "web", "prompt": "{text}"} | asking},
        },
        "classifiers": classifiers,
        "embeddings": write_embedding_model(tmp_path / "model", texts),
        "decontaminate": {"benchmarks": {"quiz": "quiz.jsonl"}, "paraphrases": {"min_similarity": 0.99}},
    }
    results = []
    for store in ("data", bucket.url):
        bench = make_bench()
        for name, rows in {
            "web": texts,
            "good": write_texts(30, 1),
            "bad": write_texts(30, 0),
            "quiz": texts[-1:],
        }.items():
            bench.write(f"{name}.jsonl", rows)
        run = bench.recipe(**recipe, store=store).run()
        results.append({node: built.artifact.digest for node, built in run.results.items()})
        assert len(bench.corpus()) == 2 * 14
    assert results[0] == results[1]
    asked = len(chat.prompts)
    bench.run("anew/documents", "labels/edu", force=True)
    assert len(chat.prompts) == asked
