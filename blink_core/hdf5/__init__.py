"""The corpus file format: header, ledger, reader, writer and merge."""
