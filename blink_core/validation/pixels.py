"""Per-frame statistics, computed while the pixels are streamed."""

import numpy as np
import xxhash

PATCH_SIDE = 12
_BATCH_FRAMES = 32
_ONE_BITS = np.float16(1).view(np.uint16)
_ROW_DTYPE = np.dtype(
    [
        ("frame_id", "i8"),
        ("is_valid", "?"),
        ("is_zero", "?"),
        ("digest", "u8"),
        ("brightness", "f4"),
        ("patch", "f2", PATCH_SIDE**2),
    ]
)


class PixelTable:
    """One row of statistics for each crop with the side `image_size`."""

    def __init__(self, image_size: int) -> None:
        self._centre = np.linspace(0.25 * image_size, 0.75 * image_size - 1, PATCH_SIDE).round().astype(int)
        self._pending: list[tuple[int, np.ndarray]] = []
        self._pending_count = 0
        self._parts = [np.empty(0, _ROW_DTYPE)]

    def add_frames(self, first_id: int, frames: np.ndarray) -> None:
        """Add `frames`, whose ids count up from `first_id`."""
        self._pending.append((first_id, frames))
        self._pending_count += len(frames)
        if self._pending_count >= _BATCH_FRAMES:
            self._measure_pending()

    def _measure_pending(self) -> None:
        frames = (
            np.concatenate([frames for _, frames in self._pending]) if len(self._pending) > 1 else self._pending[0][1]
        )
        rows = np.empty(len(frames), _ROW_DTYPE)
        rows["frame_id"] = [frame_id for first, run in self._pending for frame_id in range(first, first + len(run))]
        # As integers, NaN, infinities and negative numbers all are above 1.0.
        maximum = frames.view(np.uint16).reshape(len(frames), -1).max(axis=1)
        rows["is_valid"], rows["is_zero"] = maximum <= _ONE_BITS, maximum == 0
        rows["digest"] = [xxhash.xxh3_64_intdigest(frame) for frame in frames]
        with np.errstate(invalid="ignore"):
            rows["brightness"] = frames[:, :, 2::5, 2::5].astype(np.float32).mean(axis=(1, 2, 3))
        rows["patch"] = frames[:, 1, self._centre[:, None], self._centre].reshape(len(frames), -1)
        self._parts.append(rows)
        self._pending, self._pending_count = [], 0

    def get_rows(self) -> np.ndarray:
        """Return the table, sorted by frame id."""
        if self._pending:
            self._measure_pending()
        rows = np.concatenate(self._parts)
        return rows[np.argsort(rows["frame_id"], kind="stable")]
