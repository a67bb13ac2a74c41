"""The disposable cache: checksummed entries with typed indexes."""
