"""The store's list of takedowns, the documents that fall under it, and their erasure."""
