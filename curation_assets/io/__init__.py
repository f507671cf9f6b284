"""Listing, opening and parsing users' files, local or remote."""
