"""Our own extractor: cut the page into blocks of text, and keep those that a small model takes for content.

`markup` rewrites the parsed page so that its text says what a reader sees. `outline` turns it into flat arrays (through
`elements`, `segments` and `wording`), `features` describes each block, `model` gives it a chance of being content,
`choosing` picks the blocks, and `render` writes them out (with `tables` and `lists`). A change to the hints or the
features calls for training the model again.
"""
