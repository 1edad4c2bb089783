"""Corpora, the files that they come in, and text as people type it."""
