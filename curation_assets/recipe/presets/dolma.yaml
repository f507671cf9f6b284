# The Common Crawl part of Dolma v1.5 (Soldaini et al., 2024).
# Departures:
# - No toxicity filter. Dolma cuts sentences that its two Jigsaw classifiers score at 0.4; see `toxicity`.
# - HTML goes through our extractor. Give Common Crawl's WET files for the original's text.
# - Of CCNet, which Dolma runs first, only the language filter and the least length are here.
# - Language is judged from a sample where that is clear. `language.sample: false` reads all.
# - Mean word length stands in for the median, and `min_words` does not count punctuation that stands alone.
# - Repeated 5- to 10-grams count the words that they cover, not their share of all n-grams. A top n-gram must repeat.
# - Blank lines, which Dolma's input lacks, are not counted. Characters in duplicate lines are a share of all
#   characters, not of those in words.
# - Dedup is exact and follows the rules; Dolma's Bloom filters have false positives.
#   Of pages with one URL the newest stays.
# - Our patterns find personal data, and their replacements get no spaces around them.
# - Overlap with test sets is the top-level key `decontaminate`.
preset: gopher
language:
  model: https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin#sha256=7e69ec5451bc261cc7844e49e4792a85d7f09c06789ec800fc4a44aec362764e
  keep: [en]
  min_score: 0.5
  normalise: false
rules:
  definitions: dolma
  min_characters: 300
  max_duplicate_paragraphs: false
  max_duplicate_paragraph_chars: false
  max_duplicate_line_chars: 0.3
  max_hash_ratio: false
  max_ellipsis_ratio: false
  max_symbol_ratio: 0.1
  min_punctuated_lines: 0.5       # all that Dolma keeps of C4
dedup:
  url: true
  exact: true
  near: false
  lines: {max_count: 1, keep_first: true, within_documents: true}   # Dolma's paragraphs are lines
  scope: source
pii:
  kinds: [email, phone, ip]
  replacements: {email: '|||EMAIL_ADDRESS|||', phone: '|||PHONE_NUMBER|||', ip: '|||IP_ADDRESS|||'}
  max_spans: 5
