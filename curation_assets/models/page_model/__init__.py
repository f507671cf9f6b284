"""The built-in model that gives an English text's `usefulness`, `page_kind` and `topic`."""
