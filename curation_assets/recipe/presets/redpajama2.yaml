# RedPajama-V2 (Weber et al., 2024): CCNet's output in five languages, with signals attached. No signal drops a
# document: filter with `rules` or `drop_if`. docs/presets.md maps its signals' names to ours.
# Departures, besides those of `ccnet`:
# - No perplexity is measured, so the tail stays, with signals. Add `quality` with a model for each language to drop it.
# - No classifier or importance scores (see `quality`), and no duplicate flags (see `dedup`).
# - Signals of single lines are given for the whole document.
# - Words are counted as DCLM does, and stop words are the short lists of Gopher and FineWeb-2.
# - For counts of bad words, add `rules.word_lists.NAME: {path: FILE, max_matches: false}`.
preset: ccnet
language: {keep: [en, de, fr, es, it]}
rules:
  definitions: dclm
  attach: [cleaned_signals, text_statistics]
dedup: {exact: false}
quality: false
