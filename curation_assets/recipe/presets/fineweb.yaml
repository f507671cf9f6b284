# FineWeb (Penedo et al., 2024), as datatrove 0.10.1 runs it, kept to English.
# It drops pages with code and strips indentation; `web` does neither.
# Departures:
# - No URL lists are shipped. Name the UT1 lists under `urls`.
# - trafilatura's own dedup and time limit are off, as they make output depend on order and on the machine.
# - Words are our imitation of spaCy's tokens, and lines of only whitespace are never duplicates.
# - Language is judged from a sample where that is clear. `language.sample: false` reads all.
# - `min_words` also holds for the cleaned text.
# - MinHash pairs are verified at 0.75, the similarity that the paper aims at, and not chained.
#   `dedup.near.verify: false` gives the original.
# - Each kind of address has one replacement, not a rotating list, and IPv6 is masked too.
preset: gopher
extract: {engine: trafilatura}
language:
  model: https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin#sha256=7e69ec5451bc261cc7844e49e4792a85d7f09c06789ec800fc4a44aec362764e
  keep: [en]
  min_score: 0.65
  normalise: false
rules:
  # C4's, without its rule on terminal punctuation
  clean:
    min_words: 3
    max_word_length: 1000
    strip: true
    max_blank_lines: 0
    cut: ['\[\d*\]', '\[edit\]', '\[citation needed\]']
    phrases: [javascript, terms of use, privacy policy, cookie policy, uses cookies, use of cookies, use cookies]
  max_lorem_ipsum: 0
  max_curly_brackets: 0
  min_sentences: 5
  # FineWeb's own
  min_punctuated_lines: 0.12
  max_short_lines: 0.67
  max_repeated_line_chars: 0.01   # the paper prints 0.1; the code has always had 0.01
  max_newline_ratio: 0.3
dedup:
  scope: snapshot
  near: {threshold: 0.75, shingle: 5, bands: 14, rows: 8, fold_numbers: true}
pii:
  kinds: [email, ip]
  replacements: {email: email@example.com, ip: 192.0.2.1}
