"""Installed corpus files: manifest, lock, overwrite guard and verification."""
