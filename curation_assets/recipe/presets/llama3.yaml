# The web data of Llama 3 (Grattafiori et al., 2024), section 3.1.1. The paper gives only one figure,
# the 6 repeats of a line: all others here are ours.
# Departures:
# - Our extractor stands in for theirs. Both keep maths and code; ours keeps Markdown markers too.
# - No lists of domains or dirty words are shipped. Name yours under `urls` and `rules.word_lists`.
# - No quality, code or maths classifier. See `quality`.
# - Lines are counted in the whole source, not in buckets of 30 million documents.
# - The divergence is of words, not tokenizer tokens, and is corrected for length.
# - Language is judged from a sample where that is clear. `language.sample: false` reads all.
# - English only, until `language.keep` names more.
pdfs: false
extract: {engine: blocks}
language:
  model: https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin#sha256=7e69ec5451bc261cc7844e49e4792a85d7f09c06789ec800fc4a44aec362764e
  keep: [en]
  min_score: 0.65
rules:
  min_words: 50
  clean:
    max_repetition: 0.8           # lines of repeated log or error messages
  max_word_divergence: 3.5
dedup:
  url: true
  near: {threshold: 0.8}
  lines: {max_count: 6}
  scope: source
