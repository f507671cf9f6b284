# RefinedWeb (Penedo et al., 2023). Its code is not public, so the rules follow DCLM's reproduction (Li et al., 2024).
# Departures:
# - No URL lists are shipped. Name the UT1 lists and word lists under `urls`.
# - Only URLs with a scheme or `www.` are cut from the text, and after the rules have measured it.
# - Language is judged from a sample where that is clear. `language.sample: false` reads all.
# - Words in `min_words`, n-grams and `max_removed_words` are ours, not those of fastText's or uniseg's splitters.
# - Characters in duplicate lines and paragraphs are a share of all characters, line breaks included.
# - Of pages with one URL the newest stays.
# - 112 MinHash values and verified pairs stand in for 9,000 values.
# - Repeated passages are measured in words and marks, not BPE tokens, and their first occurrence stays.
preset: gopher
extract: {engine: trafilatura}
language:
  model: https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin#sha256=7e69ec5451bc261cc7844e49e4792a85d7f09c06789ec800fc4a44aec362764e
  keep: [en]
  min_score: 0.65
  normalise: false
rules:
  definitions: dclm
  max_hash_ratio: false
  max_ellipsis_ratio: false
  max_symbol_ratio: 0.1
  clean:
    min_words: 2
    max_uppercase: 0.5
    max_blank_lines: 1
    patterns:
      - '^[\d\s]+$'
      # Counters, such as "3 likes"
      - '(?i)^\W*\d[\d.,]*[kmb]?\s+(like|share|comment|retweet|repost|quote|bookmark|upvote|downvote|download|view|follower)s\W*$'
    cut: ['[ \t]?(https?://|ftp://|www\.)[!#-&*-;=?-Z_a-z~]*[\w/&&[:ascii:]]']
    cut_from_short_lines: ['(?i)items in cart', '(?i)read more\.\.\.$', '(?i)^sign-in']
  max_removed_words: 0.05
dedup:
  url: true
  near: {threshold: 0.75, shingle: 5}
  passages: {min_tokens: 50}
  scope: source
