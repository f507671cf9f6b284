# FineWeb-2 (Penedo et al., 2025), for all of its languages. English is not one: see `fineweb`.
# Each language's score floor, stop words and 15 more thresholds are in stages/filters/fineweb2.tsv.
# Departures:
# - No URL lists are shipped, and trafilatura runs as in `fineweb`.
# - English is told by GlotLID, not by an earlier pass of lid.176.
# - Mojibake is repaired first, not after the rules.
# - One splitter serves all languages, so where words are not parted by spaces, and in Korean and Vietnamese, its words
#   are not those that the thresholds were tuned on. Mean word length is not tested in syllabic scripts.
# - A language that has several scripts has the stop words of all. Four languages share a neighbour's figures.
# - All languages are deduplicated together. MinHash pairs are verified and not chained. Cluster sizes are kept, but
#   no document is repeated for them.
# - Table debris is removed before the line rules, not after, and `min_words` also holds for what is left.
# - Each kind of address has one replacement, not a rotating list, and IPv6 is masked too.
pdfs: false
extract: {engine: trafilatura}
repair: {entities: true, control_characters: true}
language:
  model: cis-lmu/glotlid/model_v3.bin
  keep: fineweb2
  limits: fineweb2
  normalise: false
dedup:
  before_rules: true
  scope: source
  near: {threshold: 0.75, shingle: 5, bands: 14, rows: 8, fold_numbers: true}
rules:
  min_words: 50
  max_words: 100000
  max_hash_ratio: 0.1
  max_ellipsis_ratio: 0.1
  max_bullet_lines: 0.9
  max_ellipsis_lines: 0.3
  min_stop_words: 2
  max_repeated_line_chars: 0.1
  clean:
    patterns: ['^[|\s]+$']
  by_language:
    ko: {min_alphabetic_words: 0.65}   # ours: Korean is split at spaces, and not into morphemes
pii:
  kinds: [email, ip]
  replacements: {email: email@example.com, ip: 192.0.2.1}
