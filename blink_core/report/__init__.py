"""Descriptions of corpus files: a self-contained HTML page, and the difference between two files."""
