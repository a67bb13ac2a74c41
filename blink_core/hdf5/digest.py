"""A digest of a corpus file's content, which does not depend on how, when or where the file was built.

Users cite these digests and keep them in lock files. Every constant and encoding here is therefore frozen.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from blink_core import schema as s
from blink_core.cache.entries import find_index, save_entry
from blink_core.cache.store import get_cache
from blink_core.errors import CorpusFileError
from blink_core.execution.local import map_batches_locally
from blink_core.fields import get_mask_name
from blink_core.hdf5.frames import StoredWindow
from blink_core.hdf5.header import Header
from blink_core.hdf5.ledger import TrackEntry
from blink_core.hdf5.reader import READ_ERRORS, CorpusFile
from blink_core.paths import ProjectPaths

_BLOCK_SAMPLES = 256
_FIELD_DIGEST_LENGTH = 16
_ATTRIBUTES = ("dataset", "fps", "time_dim", "image_size")
# Listed by name, so that a diagnostic that a later release adds changes no digest.
_EXACT_FIELDS = (
    *(s.EYE_IMAGE, s.BLINK_PRESENCE, s.EYE_STATE, s.BLINK_IDS, s.BLINK_ID, s.BLINK_CATEGORY, s.LANDMARK_SOURCE),
    *(s.FACE_BOX, s.EYE_ON_SCREEN, s.EYE_SPAN, s.EYE_ASPECT, s.BOX_SHIFTED),
    *map(get_mask_name, (s.EYE_IMAGE, s.EYE_FEATURE, s.HEAD_POSE, s.BLINK_PRESENCE, s.EYE_STATE)),
)
# Their last bits may vary by processor, and any rounding has boundaries that some of a million values would cross.
_INEXACT_FIELDS = (s.EYE_BLUR, s.EYE_EXPOSURE, s.EYE_CONTOUR_FIT, s.EYE_JITTER, s.CONFIDENCE)
_MODEL_FIELDS = (s.EYE_FEATURE, s.HEAD_POSE, s.EYE_CONTOUR_FIT)


class RecordingDigest(msgspec.Struct):
    digests: dict[str, str]  # by field
    means: dict[str, float]  # of the inexact fields; compare them with a tolerance


class CorpusDigest(msgspec.Struct):
    attributes: dict[str, str | int | float]
    recordings: dict[str, RecordingDigest]  # by key; only those that have samples

    def compute_content_digest(self) -> str:
        """Return the SHA-256 of the attributes and of every recording's field digests."""
        return hash_json([self.attributes, {key: recording.digests for key, recording in self.recordings.items()}])


class _SampleName(NamedTuple):
    video_id: str
    side: str
    start: int
    split: str
    key: str


type _BlockDigest = tuple[dict[str, str], dict[str, float]]  # by field: digests, and sums of the samples' means


def hash_json(value: Any) -> str:
    """Return the SHA-256 of `value` as JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_part(value: Any) -> str:
    """Return the short digest of `value`, one part of a recording."""
    return hash_json(value)[:_FIELD_DIGEST_LENGTH]


def _hash_block(path: Path, field_names: frozenset[str], samples: tuple[_SampleName, ...]) -> _BlockDigest:
    hashers = {name: hashlib.sha256() for name in _EXACT_FIELDS if name in field_names}
    sums = {name: 0.0 for name in _INEXACT_FIELDS if name in field_names}
    frame_digests: dict[tuple[str, int], bytes] = {}  # windows overlap, and each stored frame is read once

    def hash_frames(pixels: np.ndarray | StoredWindow) -> list[bytes]:
        if not isinstance(pixels, StoredWindow):
            return [hashlib.sha256(frame.data).digest() for frame in pixels]
        frame_keys = [(pixels.path, pixels.start + position) for position in range(pixels.shape[0])]
        if unread := [frame_key for frame_key in frame_keys if frame_key not in frame_digests]:
            frames = file.read_frames(pixels.path, unread[0][1], unread[-1][1] + 1)
            frame_digests.update({(pixels.path, unread[0][1] + i): d for i, d in enumerate(hash_frames(frames))})
        return [frame_digests[frame_key] for frame_key in frame_keys]

    with CorpusFile(path) as file:
        for sample in samples:
            values = file.read_sample_lazily(sample.split, sample.key, field_names)
            values[s.EYE_IMAGE] = b"".join(hash_frames(values[s.EYE_IMAGE]))
            for name, hasher in hashers.items():
                hasher.update(f"{values[name]}\0".encode() if isinstance(values[name], str) else values[name])
            for name in sums:
                sums[name] += float(values[name].sum(dtype=np.float64)) / values[name].size
    return {name: hasher.hexdigest() for name, hasher in hashers.items()}, sums


def _list_recordings(file: CorpusFile) -> tuple[dict[str, list[_SampleName]], dict[str, list[TrackEntry]]]:
    samples, tracks = defaultdict[str, list[_SampleName]](list), defaultdict[str, list[TrackEntry]](list)
    for split in s.SUBSETS:
        recording_keys = {}
        for entry in file.read_ledger(split):
            tracks[entry.key] += entry.tracks
            recording_keys.update({track.video_id: entry.key for track in entry.tracks})
        for key in file.list_keys(split):
            video_id, frame_group, side = s.parse_sample_id(key)
            samples[recording_keys[video_id]].append(_SampleName(video_id, side, int(frame_group), split, key))
    return {key: sorted(samples[key]) for key in sorted(samples)}, tracks


def _combine_blocks(
    header: Header, samples: list[_SampleName], tracks: list[TrackEntry], blocks: list[_BlockDigest]
) -> RecordingDigest:
    parts: dict[str, Any] = {
        s.SAMPLE_KEY: [sample.key for sample in samples],
        "subset": [sample.split for sample in samples],
        "group": sorted((track.video_id, track.group) for track in tracks),
        # Event scores count the ledger's blinks, also those that no sample shows.
        "blinks": sorted((track.video_id, b.id, b.first, b.last) for track in tracks for b in track.blinks),
        **{name: [digests[name] for digests, _ in blocks] for name in blocks[0][0]},
        **dict.fromkeys(_find_model_fields(header), header.weight_digests),
    }
    return RecordingDigest(
        {name: hash_part(part) for name, part in parts.items()},
        {name: sum(sums[name] for _, sums in blocks) / len(samples) for name in blocks[0][1]},
    )


def _find_model_fields(header: Header) -> Iterable[str]:
    return [name for name in _MODEL_FIELDS if name in header.fields and header.weight_digests]


def _compute_corpus_digest(file: CorpusFile) -> CorpusDigest:
    header, (samples, tracks) = file.header, _list_recordings(file)
    field_names = frozenset(header.fields).intersection(_EXACT_FIELDS + _INEXACT_FIELDS)
    hash_block = partial(_hash_block, file.path.absolute(), field_names.difference(_find_model_fields(header)))
    blocks = {key: list(batched(names, _BLOCK_SAMPLES, strict=False)) for key, names in samples.items()}
    all_blocks = [block for recording_blocks in blocks.values() for block in recording_blocks]
    results = iter(map_batches_locally(hash_block, all_blocks, "hashing", sum(map(len, all_blocks)) * header.stride))
    return CorpusDigest(
        {name: file.attributes[name] for name in _ATTRIBUTES},
        {
            key: _combine_blocks(header, samples[key], tracks[key], [next(results) for _ in blocks[key]])
            for key in blocks
        },
    )


def get_cached_digest[T](
    path: str | Path, root: str | Path | None, stage: str, digest_type: type[T], compute: Callable[[CorpusFile], T]
) -> T:
    """Return `compute` of the corpus file `path`. It is cached as `digest_type` in `stage`, if `root` is writable."""
    with CorpusFile(path) as file:
        cache = get_cache(ProjectPaths.resolve_root(root), file.header.config.name)
        try:
            content_key = cache.hash_file(file.path)
        except OSError:  # the root is read-only
            content_key = cache.hash_file(file.path, update_cache=False)
        entry_path = cache.get_entry_path(stage, content_key)
        if (digest := find_index(entry_path, digest_type)) is None:
            digest = compute(file)
            with suppress(OSError):
                save_entry(entry_path, digest)
    return digest


def get_corpus_digest(path: str | Path, root: str | Path | None = None) -> CorpusDigest:
    """Return the digests per recording and field of the corpus file `path`, which are cached under `root`."""

    def compute_digest(file: CorpusFile) -> CorpusDigest:
        try:
            return _compute_corpus_digest(file)
        except READ_ERRORS as error:
            raise CorpusFileError(f"{path} has a sample that cannot be read ({error}). Run `blink check`.") from None

    return get_cached_digest(path, root, "content_digests", CorpusDigest, compute_digest)


def get_content_digest(path: str | Path, root: str | Path | None = None) -> str:
    """Return the content digest of the corpus file `path`, as 64 hexadecimal digits. It is cached under `root`."""
    return get_corpus_digest(path, root).compute_content_digest()
