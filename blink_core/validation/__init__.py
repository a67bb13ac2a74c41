"""Checks and audits. Workers scan every sample once, and each check reads the scan's summaries."""
