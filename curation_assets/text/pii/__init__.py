"""Finding personal data and credentials in text, and masking them."""
