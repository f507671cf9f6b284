# The sample project: see README.txt. Change a number, and `curate plan` shows what that affects.
sources:
  web:
    path: crawl/{snapshot}/*.warc.gz
    preset: web
    urls: {domains: [casino.example]}
    rules: {min_words: 50, min_usefulness: 0}   # 0 leaves the judging to the classifier below; the default is 0.5
    dedup: {exact: true, near: {threshold: 0.8}}
    quality: {classifier: informative, min_score: 0.3}
    toxicity: {classifier: insulting, max_score: 0.5}
    pii: {max_spans: 5}
  notes:
    path: notes/*.parquet
    preset: none
  code:
    path: code/*.jsonl.zst
    preset: code

classifiers:
  informative: {kind: fasttext, positives: examples/informative.jsonl, negatives: examples/promotional.jsonl}
  insulting: {kind: fasttext, positives: examples/insulting.jsonl, negatives: examples/informative.jsonl}

decontaminate:
  benchmarks: {sums: evals/sums.jsonl}

takedown:
  urls: [https://diary.example.net/allotment-year]

tokenizer: bytes   # one token a byte, which needs no download; the default is openai-community/gpt2

mixture:
  tokens: 10000
  weights: {web: 0.6, notes: 0.3, code: 0.1}
  max_epochs: 4
  seed: 0

shards: {format: megatron}
