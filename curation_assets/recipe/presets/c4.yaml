# C4 (Raffel et al., 2020), as TensorFlow Datasets builds it. It is meant for WET files.
# It drops pages with code and strips indentation.
# Departures:
# - No bad-word list is shipped. Give LDNOOBW's English file as `rules.word_lists.bad_words`.
# - HTML goes through our extractor. Give Common Crawl's WET files for the original's text.
# - CLD2 stands in for langdetect. Its score is the share of the text in English, which rarely passes 0.99.
#   It reads the cleaned text, but before repeated lines are cut.
# - A line may end in the sentence mark of any script, or a curly quote. Its words are counted before citations are cut.
# - Sentences are counted by their marks, not by NLTK. They are not counted again once repeated lines are cut: the
#   fewest words that 3 lines can hold stands in.
# - A page is dropped for `{` or "lorem ipsum" only in a line that stays; TFDS also looks in some that it then removes.
# - Of pages with one URL the newest stays, and a repeated line stays in the first page; TFDS picks by a hash.
#   The paper speaks of three-sentence spans; the code compares lines.
pdfs: false
language: {model: builtin, keep: [en], min_score: 0.95, sample: false, normalise: false, after_cleaning: true}
rules:
  max_characters: 190000
  clean:
    min_words: 5
    end_punctuation: true
    max_word_length: 1000
    strip: true
    max_blank_lines: 0
    cut: ['\[\d*\]', '\[edit\]', '\[citation needed\]']
    phrases: [javascript, terms of use, privacy policy, cookie policy, uses cookies, use of cookies, use cookies]
  max_lorem_ipsum: 0
  max_curly_brackets: 0
  min_sentences: 3
  min_words: 15
dedup:
  url: true
  near: false
  lines: {max_count: 1, keep_first: true, within_documents: true, ignore_case: true}
  scope: source
