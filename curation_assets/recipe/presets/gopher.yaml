# MassiveWeb, from "Scaling Language Models" (Rae et al., 2021), appendix A.
# Departures:
# - The paper names no language model or public extractor: these are ours.
# - No SafeSearch filter. `toxicity` and `urls` can stand in.
# - The paper leaves open what a word is and which copies are duplicates. This is datatrove's reading.
# - Of two near-duplicates the first survives, not a random one.
# - Overlap with test sets is the top-level key `decontaminate`.
pdfs: false
language: {keep: [en]}
rules:
  # Repetition
  max_duplicate_paragraphs: 0.3
  max_duplicate_paragraph_chars: 0.2
  max_duplicate_lines: 0.3
  max_duplicate_line_chars: 0.2
  max_top_2gram: 0.2
  max_top_3gram: 0.18
  max_top_4gram: 0.16
  max_duplicate_5grams: 0.15
  max_duplicate_6grams: 0.14
  max_duplicate_7grams: 0.13
  max_duplicate_8grams: 0.12
  max_duplicate_9grams: 0.11
  max_duplicate_10grams: 0.1
  # Quality
  min_words: 50
  max_words: 100000
  min_mean_word_length: 3
  max_mean_word_length: 10
  max_hash_ratio: 0.1
  max_ellipsis_ratio: 0.1
  max_bullet_lines: 0.9
  max_ellipsis_lines: 0.3
  min_alphabetic_words: 0.8
  min_stop_words: 2
dedup:
  exact: true
  near: {threshold: 0.8, shingle: 13}
