# Web pages. Needs no download, and leaves code, LaTeX and indentation as they are.
# The built-in page model judges English, and a few lenient rules remove debris that it has seen too little of.
# It does not judge other languages: there, and with `min_usefulness: false`, the rules under `fallback` do.
extract: {engine: blocks}
repair: true
opt_out: true
language: {model: builtin, keep: [en], min_score: 0.65}
rules:
  min_usefulness: 0.5
  attach: [page_model]
  prose_only: true                # else every tutorial fails on its repeated ``` and }
  # Notices that extraction leaves behind. Only short lines, so that articles on these subjects stay whole.
  clean:
    notices:
      - '(?i)(please|must|need to) enable javascript|javascript (is|seems to be) disabled in your'
      - '(?i)(we|(this|our) (web)?site) uses? cookies|our use of cookies'
      - '(?i)(^|[|·•])[\s#-]*(terms of (use|service)|(privacy|cookie) policy)\s*($|[|·•])'
  # Debris. The figures are ours.
  min_words: 25                   # a short poem or a worked sum has about this many
  max_duplicate_line_chars: 0.6
  max_top_2gram: 0.4
  max_duplicate_10grams: 0.6
  max_mean_word_length: 25        # encoded data, and words run together
  max_lorem_ipsum: 0
  # Gopher's and FineWeb's rules as FineWeb-2 combines them: without C4's line edits, which cut `x[0]` down to `x` and
  # drop every page with a `{`. Those that were made for English words are wider or off.
  fallback:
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
    max_words: 100000
    min_mean_word_length: 2       # Gopher has 3 to 10
    max_hash_ratio: 0.1
    max_ellipsis_ratio: 0.1
    max_bullet_lines: 0.9
    max_ellipsis_lines: 0.3
    min_alphabetic_words: 0.65    # Gopher has 0.8, but marks count as words
    min_sentences: 3              # C4's figure
    min_punctuated_lines: 0.12
    max_short_lines: 0.67
    max_repeated_line_chars: 0.1  # the figure in FineWeb's paper, and FineWeb-2's
    max_newline_ratio: 0.3
dedup:
  exact: true
  near: {threshold: 0.8, shingle: 5}
pii: true
