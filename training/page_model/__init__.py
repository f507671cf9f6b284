"""Training the built-in page model. README.md describes the data and the commands."""
