"""`curate browse`: the corpus in a browser."""
