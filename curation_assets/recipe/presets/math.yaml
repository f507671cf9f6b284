# Mathematics, from worked problems to LaTeX chapters. The text is never edited. The figures are ours.
# Formulas fail the web's rules on symbols, letters and repeated n-grams, and mislead language models,
# so only fragments, filler and loops are dropped.
extract: {engine: blocks}
rules:
  min_words: 10
  max_lorem_ipsum: 0
  max_duplicate_line_chars: 0.6
  max_duplicate_10grams: 0.8
dedup:
  exact: true
  near: {threshold: 0.9, symbols: true}   # exercises that differ only in their figures or operators are worth keeping
  scope: source
