# CCNet (Wenzek et al., 2020): cut repeated lines, then bucket each language by its perplexity under Wikipedia.
# The classifier `wikipedia` learns from a file of wikimedia/wikipedia on the hub, which is English. For more
# languages, add them to `language.keep` and define `wikipedia` with a `reference` for each.
# Departures:
# - HTML goes through our extractor. Give Common Crawl's WET files for the original's text.
# - Language is judged from a sample where that is clear. `language.sample: false` reads all.
# - The model is our own 5-gram Kneser-Ney model of words, not KenLM over SentencePiece, so perplexities differ.
# - Repeated lines are counted over a whole snapshot, not over groups of 50 shards.
# - Lines without a letter or digit are never cut.
# - The buckets' bounds are percentiles of your snapshot, not cc_net's stored cut-offs.
# - The 300 characters are counted after repeated lines are cut.
# - The tail is dropped, as by most who train on CCNet. `quality.keep_buckets: null` keeps it.
pdfs: false
language:
  model: https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin#sha256=7e69ec5451bc261cc7844e49e4792a85d7f09c06789ec800fc4a44aec362764e
  keep: [en]
  min_score: 0.5
  normalise: false
rules: {min_characters: 300}
dedup:
  near: false
  lines: {max_count: 1, normalise: true, within_documents: true, before_language: true}
quality:
  classifier: wikipedia
  per: language
  buckets: ccnet   # head to the 30th percentile, middle to the 60th, then tail
  keep_buckets: [head, middle]
