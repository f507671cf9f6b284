# Scientific papers and abstracts, as PDF, LaTeX, Markdown or plain text. The figures are ours.
# Citations, formulas and layout stay. Edits mend ligatures, cut the (cid:N) that converters write for unknown glyphs,
# and mask authors' e-mail addresses.
extract: {engine: blocks}
repair: {ligatures: true}         # and mojibake, with ftfy
rules:
  definitions: dclm               # so that the marks of a formula do not count as words
  min_words: 30
  max_lorem_ipsum: 0
  min_alphabetic_words: 0.5       # tables of figures, and failed PDF conversion
  max_duplicate_line_chars: 0.7
  max_top_2gram: 0.3              # letters s p a c e d by OCR, and loops
  max_glued_chars: 0.1            # words that lost their spaces in conversion
  max_unmapped_chars: 0.01        # at this share, (cid:N) stands for letters inside words
  clean: {cut: ['\(cid:\d+\)']}
dedup:
  exact: true
  near: {threshold: 0.8}          # other versions of a paper
  scope: source
pii:
  kinds: [email]
