"""Models that stages share: fastText, n-grams, trees, transformers, tokenizers and language models."""
