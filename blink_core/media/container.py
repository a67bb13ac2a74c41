"""Opening video containers."""

from collections.abc import Iterator
from contextlib import contextmanager

import av

from blink_core.errors import MediaError
from blink_core.media.images import validate_frame_size

# FFmpeg selects a demuxer by content. These would open other files or addresses, or render text as video.
_REJECTED_FORMATS = {"concat", "hls", "dash", "imf", "image2", "sdp", "rtp", "rtsp", "sap", "vobsub", "lavfi", "tty"}
_OPTIONS = {
    "format_whitelist": ",".join(sorted(av.formats_available - _REJECTED_FORMATS)),
    "protocol_whitelist": "file",
}


@contextmanager
def open_video(path: str) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    """Yield the container at `path` and its first video stream, or raise `MediaError`."""
    try:
        container = av.open(path, container_options=_OPTIONS)
    except av.FFmpegError as error:
        raise MediaError(f"{path} cannot be opened as a video ({error.strerror}). Copy it again.") from None
    with container:
        if not container.streams.video or container.streams.video[0].cctx is None:
            raise MediaError(f"{path} has no decodable video stream. Copy it again.")
        stream = container.streams.video[0]
        validate_frame_size(path, stream.cctx.width, stream.cctx.height)
        stream.cctx.thread_count = 1  # with more threads, errors are reported on a later packet
        yield container, stream


def read_packets(container: av.container.InputContainer, *streams: av.VideoStream) -> Iterator[av.Packet]:
    """Yield the non-empty packets of `streams`, or of all streams, until `container` ends or cannot be read."""
    try:
        yield from (packet for packet in container.demux(*streams) if packet.size)
    except av.FFmpegError, IndexError:  # PyAV raises IndexError if corruption creates a new stream
        return


def has_timestamps(container: av.container.InputContainer) -> bool:
    """Return whether `container` stores times. For a raw stream, FFmpeg generates them from an assumed rate."""
    return not container.format.flags & av.format.Flags.no_timestamps.value and "_pipe" not in container.format.name
