"""A batch of samples, stacked field by field."""

from collections.abc import Iterator

import numpy as np

from blink_core.fields import get_mask_name

EYE_SHIFT = 32  # a frame id is (the eye's index << EYE_SHIFT) + the frame number


class SampleStack:
    """The samples `keys`, with `columns` by field and a row of `frame_ids` each. An id recurs where windows overlap.

    `video_ids` has an entry per eye, `pixels` is the table of `PixelTable`, and `target` makes a sample positive.
    """

    def __init__(
        self,
        keys: list[str],
        video_ids: list[str],
        frame_ids: np.ndarray,
        columns: dict[str, np.ndarray],
        pixels: np.ndarray,
        target: str,
    ) -> None:
        self.keys, self.video_ids, self.frame_ids = keys, video_ids, frame_ids
        self.columns, self.pixels = columns, pixels
        self.pixel_rows = pixels["frame_id"].searchsorted(frame_ids)
        self._unique_ids, self.unique_indices, inverse = np.unique(frame_ids.ravel(), True, True)
        self.first_occurrences = self.unique_indices[inverse]
        self.frame_numbers = self._unique_ids & (2**EYE_SHIFT - 1)
        self.is_positive = ((columns[target] == 1) & columns[get_mask_name(target)]).any(axis=1)

    def get_frame_values(self, name: str) -> np.ndarray:
        """Return the field `name` with one row per distinct frame."""
        values = self.columns[name]
        return values.reshape(-1, *values.shape[2:])[self.unique_indices]

    def broadcast_pixel_mask(self, mask: np.ndarray) -> np.ndarray:
        """Return `mask`, which has a value per row of `pixels`, for every frame of every sample."""
        return np.isin(self.frame_ids, self.pixels["frame_id"][mask])

    def iterate_eyes(self) -> Iterator[tuple[str, slice, slice]]:
        """Yield each eye's video id, its range of distinct frames, and its range of samples."""
        edges = np.arange(len(self.video_ids) + 1) << EYE_SHIFT
        frame_edges, sample_edges = (
            ids.searchsorted(edges).tolist() for ids in (self._unique_ids, self.frame_ids[:, 0])
        )
        for index, video_id in enumerate(self.video_ids):
            yield video_id, slice(*frame_edges[index : index + 2]), slice(*sample_edges[index : index + 2])
