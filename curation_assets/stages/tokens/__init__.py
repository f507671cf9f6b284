"""Each kept document's token ids."""
