# Whole books, in any language and of any length. The figures are ours.
# Besides repairs, the only edit removes the header, credits and licence that Project Gutenberg puts around a book.
repair: {ligatures: true}         # and mojibake, with ftfy
rules:
  min_words: 200
  clean: {gutenberg: true}
  min_alphabetic_words: 0.5       # tables of figures, and failed OCR
  max_duplicate_line_chars: 0.5
  max_duplicate_10grams: 0.5
dedup:
  exact: true
  near: {threshold: 0.8}          # other editions
  scope: source
