"""Blade files: one format a module."""
