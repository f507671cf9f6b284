"""How well each text compresses."""
