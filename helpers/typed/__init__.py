"""Translating text as people type it."""
