"""Repair of text that was decoded with the wrong character set, known as mojibake."""
