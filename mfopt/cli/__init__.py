"""Verbs, progress and error messages."""
