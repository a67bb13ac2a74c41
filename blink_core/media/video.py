"""Decoding of video, one frame at a time and with stable frame numbers."""

from array import array
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, count, islice

import av
import numpy as np

from blink_core.errors import MediaError
from blink_core.media.container import has_timestamps, open_video, read_packets
from blink_core.media.conversion import FrameConverter, RowRange
from blink_core.media.frame_rate import compute_frame_edges, estimate_frame_rate
from blink_core.media.options import DecodeOptions
from blink_core.media.packet_loss import REORDER_DEPTH, PacketLoss, create_numbering_error, find_packet_loss

_PROBED_PACKETS = 300
_MAX_THREADS = 8
_MIN_START_SECONDS = 0.0005  # less is rounding


@dataclass(frozen=True)
class VideoInfo:
    size: tuple[int, int]  # width and height, in the annotation's coordinate system
    fps: float | None  # measured from the first timestamps
    start_seconds: float  # when a player shows the first frame, from the container's start


def _decode_frames(
    container: av.container.InputContainer, stream: av.VideoStream, loss: PacketLoss
) -> Generator[av.VideoFrame | None]:
    """Yield every frame, with None from a corrupt or lost one up to the next key frame."""
    stream.cctx.copy_opaque = True
    pending: dict[int, float] = {}  # the timestamps of the packets that have not produced a frame yet, by id
    packet_ids, last_corrupt_id = count(), None
    for index, packet in enumerate(chain(read_packets(container, stream), [None])):
        if index in loss.lost_before:
            pending.update(zip(packet_ids, loss.lost_before[index], strict=False))
            last_corrupt_id = next(packet_ids)
        packet_id = next(packet_ids)
        if index in loss.corrupt_indices:
            last_corrupt_id = packet_id
        if packet is not None and not packet.is_discard:
            packet.opaque, pending[packet_id] = [packet_id], packet.pts or 0
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            last_corrupt_id, frames = packet_id, []
        for frame in frames:
            source_id = frame.opaque[0] if isinstance(frame.opaque, list) else packet_id
            frame.opaque = None  # freeing it later would clear any exception that is then propagating
            timestamp = pending.pop(source_id, 0)
            if frame.is_corrupt:
                last_corrupt_id = max(source_id, last_corrupt_id or 0)
            if last_corrupt_id is None:
                # A valid stream may have packets that produce no frame; annotation tools never counted those.
                pending = {other: time for other, time in pending.items() if other > source_id - REORDER_DEPTH}
            elif frame.key_frame and source_id > last_corrupt_id:
                later = {other: time for other, time in pending.items() if other > source_id and time >= timestamp}
                yield from [None] * (len(pending) - len(later))
                pending, last_corrupt_id = later, None
            yield frame if last_corrupt_id is None else None
    if last_corrupt_id is not None:
        yield from [None] * len(pending)


class ThreadedDecodingError(Exception):
    """The video is corrupt. Threads report that late and conceal it differently, so decode it again with one."""


def _decode_in_threads(
    container: av.container.InputContainer, stream: av.VideoStream, thread_count: int
) -> Generator[av.VideoFrame | None]:
    stream.cctx.thread_type, stream.cctx.thread_count = "FRAME", thread_count
    try:
        for frame in chain.from_iterable(map(stream.decode, chain(read_packets(container, stream), [None]))):
            if frame.is_corrupt:
                raise ThreadedDecodingError
            yield frame
    except av.FFmpegError:
        raise ThreadedDecodingError from None


def _read_packet_times(
    container: av.container.InputContainer, stream: av.VideoStream, max_count: int | None
) -> np.ndarray:
    """Return the sorted times, in seconds, of the first `max_count` packets of `stream` that are shown."""
    if not has_timestamps(container):
        return np.empty(0)
    is_avi = container.format.name == "avi"  # it stores no presentation times
    packets = islice((packet for packet in read_packets(container, stream) if not packet.is_discard), max_count)
    times = [packet.dts if is_avi else packet.pts for packet in packets]
    return np.unique([time for time in times if time is not None]) * float(stream.time_base or 0)


def probe_video(path: str, options: DecodeOptions) -> VideoInfo:
    """Return the size and timing of the video at `path`. Raise `MediaError` if `options` leave it ambiguous."""
    with open_video(path) as (container, stream):
        frames = enumerate(_decode_frames(container, stream, PacketLoss()))
        number, frame = next((item for item in frames if item[1]), (0, None))
        if frame is None:
            raise MediaError(f"{path} has no decodable frame. Copy it again.")
        size = FrameConverter(path, stream, frame, options).size
        frame_seconds = None if container.format.name == "avi" or frame.pts is None else frame.time
    with open_video(path) as (container, stream):
        times = _read_packet_times(container, stream, _PROBED_PACKETS)
        origin = max(0, container.start_time or 0) / av.time_base  # an audio codec's priming has negative times
    fps = estimate_frame_rate(np.arange(len(times)), times)
    if not fps:
        return VideoInfo(size, None, 0)
    # Packets before the first key frame may give no frame, as in a cut transport stream.
    first_seconds = times[0] if frame_seconds is None else frame_seconds - number / fps
    start_seconds = round(float(first_seconds) - origin, 6)
    return VideoInfo(size, fps, start_seconds if start_seconds >= _MIN_START_SECONDS else 0)


def estimate_frame_edges(path: str) -> np.ndarray:
    """Return `compute_frame_edges` of the video at `path` from its packets, or nothing if they lack times.

    This decodes nothing, so it may differ from `VideoReader` for a corrupt video.
    """
    with open_video(path) as (container, stream):
        is_program_stream = container.format.name == "mpeg"  # it has times for only some frames
        return compute_frame_edges(np.empty(0) if is_program_stream else _read_packet_times(container, stream, None))


class VideoReader:
    """Iterates over (number, RGB pixels) of the `requested_frames` of the video at `path`, decoded with `options`.

    `requested_frames` maps a frame number to the rows to convert, or to None for all rows. None requests every frame.
    `report_progress` receives the fraction that is done. A `thread_count` above 1 may raise `ThreadedDecodingError`.
    """

    def __init__(
        self,
        path: str,
        requested_frames: Mapping[int, RowRange | None] | None,
        options: DecodeOptions,
        thread_count: int = 1,
        report_progress: Callable[[float], object] = float,
    ) -> None:
        self._path, self._requested_frames, self._options = path, requested_frames, options
        self._thread_count, self._report_progress = min(thread_count, _MAX_THREADS), report_progress
        # These are complete after the iteration.
        self.undecodable_frames: list[int] = []
        self.frame_count = 0
        self.declared_fps: float | None = None
        self.frame_changes: dict[int, float] = {}  # the difference from the previous requested frame
        self._times, self._is_reordered = array("d"), False

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        loss, converter = find_packet_loss(self._path), None
        with (
            open_video(self._path) as (container, stream),
            closing(self._start_decoding(container, stream, loss)) as frames,
        ):
            self.declared_fps = float(stream.average_rate or 0) or None
            time_base = float(stream.time_base or 0) if has_timestamps(container) else 0
            self._is_reordered = container.format.name == "avi"  # it stores only the times of decoding
            for number, frame in enumerate(frames):
                self.frame_count = number + 1
                self._report_progress(number / max(1, loss.packet_count))
                timestamp = None if frame is None else frame.dts if frame.pts is None else frame.pts
                self._times.append(timestamp * time_base if time_base and timestamp is not None else np.nan)
                if frame is None:
                    self.undecodable_frames.append(number)
                elif self._requested_frames is None or number in self._requested_frames:
                    if self.undecodable_frames and loss.is_decoding_error_fatal:
                        raise create_numbering_error(self._path)
                    converter = converter or FrameConverter(self._path, stream, frame, self._options)
                    if (change := converter.measure_change(frame)) is not None:
                        self.frame_changes[number] = change
                    yield number, converter.convert_frame(frame, (self._requested_frames or {}).get(number))

    def _start_decoding(
        self, container: av.container.InputContainer, stream: av.VideoStream, loss: PacketLoss
    ) -> Generator[av.VideoFrame | None]:
        if self._thread_count == 1 or loss.lost_before or loss.corrupt_indices:
            return _decode_frames(container, stream, loss)
        return _decode_in_threads(container, stream, self._thread_count)

    def get_frame_edges(self) -> np.ndarray:
        """Return `compute_frame_edges` of the frames read so far."""
        return compute_frame_edges(np.array(self._times), self._is_reordered)
