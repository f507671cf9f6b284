# Nemotron-CC (Su et al., 2024): three classifiers put each page in one of five buckets, by its best rank.
# No bucket is dropped: weight them in the mixture, and rewrite them with `rephrase` sources.
# The classifiers are nvidia/nemocurator-fineweb-nemotron-4-edu-classifier, its sibling
# nvidia/nemocurator-fineweb-mixtral-edu-classifier, and mlfoundations/fasttext-oh-eli5. The first two need the extra
# `transformers`, and a GPU for a crawl of any size.
# Departures:
# - Our extractor stands in for jusText.
# - The paper's heuristic and perplexity filters, which it applies to low buckets only, are left out.
# - Language is judged from a sample where that is clear. `language.sample: false` reads all.
# - MinHash ignores case and runs of whitespace, and its pairs are verified at 0.8 and not chained.
#   `dedup.near.verify: false` gives Curator's connected components.
# - Repeated passages are measured in words, not BPE tokens, and cut across a whole snapshot, not within eighths of it.
# - Ranks are taken within each snapshot.
pdfs: false
repair: true
language:
  model: https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin#sha256=7e69ec5451bc261cc7844e49e4792a85d7f09c06789ec800fc4a44aec362764e
  keep: [en]
  min_score: 0.3
  normalise: false
dedup:
  near: {threshold: 0.8, unit: characters, shingle: 24, bands: 20, rows: 13}
  passages: {scope: snapshot}
  scope: source
quality:
  classifier: [nemotron_edu, mixtral_edu, dclm]
  combine: best
  rank_by: bytes
  buckets: nemotron   # high: the top 5% by any classifier; medium_high to 10%, medium to 40%, medium_low to 65%; low
