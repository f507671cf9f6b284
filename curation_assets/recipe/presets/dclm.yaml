# DCLM-baseline (Li et al., 2024): RefinedWeb's rules, then the tenth that a fastText model likes best.
# The classifier `dclm` is mlfoundations/fasttext-oh-eli5, a download of 2.4 GB.
# Departures, besides those of `refinedweb`:
# - Verified MinHash pairs and repeated passages of 50 words stand in for the Bloom filter over 13-grams.
#   They see a whole snapshot, where DCLM deduplicates each of its shards alone.
preset: refinedweb
extract: {engine: resiliparse, alt_texts: true}
dedup:
  url: false
  scope: snapshot
  near: {threshold: 0.8, shingle: 13}
  passages: true
quality:
  classifier: dclm
  min_score: 0.018112   # the top 10% of DCLM's pool; write `keep_top: 0.1` for the top 10% of yours
