"""One reader for each file format. Each takes a decompressed stream and yields numbered records."""
