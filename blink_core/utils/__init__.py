"""Atomic writes, hashing, intervals, text and provenance."""
