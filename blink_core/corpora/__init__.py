"""Corpus configuration, discovery of recordings, and the adapters that parse their annotation."""
