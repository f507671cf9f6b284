"""The kinds of classifier, each with its settings, its asset and its way of scoring."""
