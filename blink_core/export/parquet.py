"""Exports a corpus as Parquet files, with one row per eye frame, for `datasets`, pandas and the Hub's viewer."""

import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from blink_core.errors import CorpusFileError, DataLossError
from blink_core.execution.local import map_batches_locally
from blink_core.export.parquet_rows import CORPUS_METADATA_KEY, WINDOW_START, write_shard
from blink_core.fields import FRAME
from blink_core.hdf5.frame_table import FrameTable, load_frame_table
from blink_core.paths import ProjectPaths
from blink_core.schema import SUBSETS
from blink_core.utils.files import TEMPORARY_SUFFIX, create_staging_directory, get_file_stamp

# `datasets` takes the split from the start of a file's name.
SHARD_PATTERN = re.compile(rf"(?P<split>{'|'.join(SUBSETS)})-\d{{5}}-of-\d{{5}}\.parquet")
_SHARD_PIXELS = 2**26  # 16,384 crops of 64×64, which is about 100 MB


def _is_export_of(path: Path, name: str) -> bool:
    try:
        return (pq.read_schema(path).metadata or {}).get(CORPUS_METADATA_KEY) == name.encode()
    except pa.ArrowInvalid:
        return False


def _find_previous_shards(directory: Path, name: str) -> list[Path]:
    """Return the files of an earlier export of the corpus `name` in `directory`, which must hold no other Parquet."""
    paths = sorted(directory.glob("[!.]*.parquet"))
    for path in paths:
        if not SHARD_PATTERN.fullmatch(path.name) or not _is_export_of(path, name):
            raise DataLossError(
                f"{path} is not part of an export of {name}, and would be overwritten or read with it. "
                "Move it, or export to another directory."
            )
    return paths


def _delete_legacy_staging_directories(directory: Path) -> None:
    """Delete the shards that killed exports of release 0.3.0 left in `directory`. Their directories have no lock."""
    for staging in directory.glob(f".????????{TEMPORARY_SUFFIX}/"):
        if all(SHARD_PATTERN.fullmatch(path.name) for path in staging.glob("*")):
            shutil.rmtree(staging, ignore_errors=True)


def _create_shards(table: FrameTable) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and rows of each file. An empty split has none, because `datasets` refuses an empty file."""
    rows, step = table.rows, _SHARD_PIXELS // max(64, table.spec.image_size) ** 2
    window_starts = np.repeat(rows[FRAME].to_numpy()[table.first_rows], np.diff(table.first_rows, append=len(rows)))
    model_labelled = {entry.key for _, entry, _ in table.tracks if entry.model_labelled}
    rows = rows.assign(**{"model_labelled": rows["recording"].isin(model_labelled), WINDOW_START: window_starts})
    edges = rows["subset"].cat.codes.searchsorted(range(len(SUBSETS) + 1))
    for split, first, stop in zip(SUBSETS, edges, edges[1:], strict=False):
        starts = range(first, stop, step)
        for number, start in enumerate(starts):
            yield f"{split}-{number:05d}-of-{len(starts):05d}.parquet", rows[start : min(stop, start + step)]


def export_parquet(corpus: str | Path, output_directory: str | Path, root: str | Path | None = None) -> list[Path]:
    """Write `corpus`, a file or a name under `root`, into `output_directory`, and return the files.

    An earlier export of the same corpus is replaced, once the new one is complete.
    """
    path, directory = ProjectPaths.resolve_root(root).resolve_corpus(corpus)[1].absolute(), Path(output_directory)
    stamp = get_file_stamp(path) if path.exists() else None
    table = load_frame_table(path, root)
    previous_paths, shards = _find_previous_shards(directory, table.spec.name), dict(_create_shards(table))
    _delete_legacy_staging_directories(directory)
    with create_staging_directory(directory.absolute() / table.spec.name) as staging:
        tasks = [(staging / name, rows) for name, rows in shards.items()]
        map_batches_locally(partial(write_shard, path), tasks, "writing Parquet", len(table.rows))
        if get_file_stamp(path) != stamp:
            raise CorpusFileError(f"{path} changed during the export. Export it again.")
        for previous_path in previous_paths:
            previous_path.unlink()
        return [(staging / name).replace(directory / name) for name in shards]
