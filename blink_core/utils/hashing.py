"""Digests of values and files."""

import hashlib
import json
from pathlib import Path
from typing import Any

import xxhash


def hash_values(*values: Any) -> str:
    """Return a digest of JSON-serializable `values`."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


def hash_file(path: str | Path) -> str:
    """Return a fast, non-cryptographic digest of the file at `path`."""
    digest = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(2**16):
            digest.update(block)
    return digest.hexdigest()


def compute_sha256(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
