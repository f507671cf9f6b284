"""Learned filters: classifiers as assets of their own, and the quality and toxicity stages that apply them."""
