import av
import numpy as np
import pytest

from blink_core.demo import layouts
from blink_core.errors import BlinkError, MediaError
from blink_core.media.images import read_image
from blink_core.media.options import DecodeOptions
from blink_core.media.video import VideoReader
from tests.support.project import create_clip
from tests.support.videos import decode_codes, decode_video, write_coded_video


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.avi", "mjpeg", {}), ("a.avi", "mpeg4", {}), ("a.avi", "mpeg4", {"bf": "2"}), ("a.mp4", "libx264", {}),
     ("a.avi", "libx264", {}), ("a.mkv", "libx264", {})],
)  # fmt: skip
def test_zeroed_packet_does_not_shift_later_frames(tmp_path, name, codec, options):
    layouts.write_video(path := tmp_path / name, create_clip(60).frames, 25, codec, g="12", **options)
    clean, content = decode_video(path), path.read_bytes()
    with av.open(str(path)) as container:
        packets = [bytes(packet) for packet in container.demux(video=0)]
    for packet in packets[1:40:2]:
        path.write_bytes(content.replace(packet, bytes(len(packet))))
        frames = decode_video(path)
        assert 25 < len(frames) < 60 and 59 in frames
        assert all(np.array_equal(pixels, clean[number]) for number, pixels in frames.items())


@pytest.mark.parametrize(
    ("name", "codec", "size", "options"),
    [("a.avi", "mpeg4", (200, 160), {}), ("a.avi", "mpeg4", (197, 158), {}), ("a.avi", "mpeg4", (200, 157), {}),
     ("a.avi", "mjpeg", (198, 150), {}), ("a.mp4", "libx264", (198, 150), {"colorspace": "bt709"}),
     ("a.mp4", "libx264", (200, 160), {"color_range": "pc"}), ("a.mp4", "libx264", (200, 160), {"flags": "+ildct"})],
)  # fmt: skip
def test_row_range_equals_rows_of_whole_frame(tmp_path, name, codec, size, options):
    random, (width, height) = np.random.default_rng(0), size
    noise = random.integers(0, 256, (60, height, width, 3), np.uint8)
    layouts.write_video(path := tmp_path / name, noise, 25, codec, **options)
    row_ranges = {number: tuple(sorted(random.integers(0, height + 30, 2).tolist())) for number in range(60)}
    whole, parts = decode_video(path), dict(VideoReader(str(path), row_ranges, DecodeOptions()))
    assert len(parts) == 60 and whole[0].shape == (height, width, 3)
    assert all(np.array_equal(parts[number], whole[number][slice(*rows)]) for number, rows in row_ranges.items())


def test_truncated_video_fails(project):
    video = project.write_talkingface().with_suffix(".avi")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.raises(BlinkError, match=r"of 100 annotated frames cannot be decoded.*talking\.avi"):
        project.build_samples("talkingface")
    assert not project.get_path("talkingface").exists()


def test_display_rotation_is_applied(tmp_path):
    upright = create_clip().frames[0]
    with av.open(str(path := tmp_path / "phone.mov"), "w") as container:
        stream = container.add_stream("png", rate=25)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 160, 200, "rgb24"
        stream.set_display_rotation(-90)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.rot90(upright).copy(), "rgb24")))
        container.mux(stream.encode())
    assert np.array_equal(decode_video(path)[0], upright)


def zero_sectors(path, sector_count=12):
    """Yield after each of several seeded 512-byte sectors of `path` is zeroed, one at a time."""
    content = path.read_bytes()
    for offset in np.random.default_rng(0).integers(len(content) // 4, len(content) * 3 // 4, sector_count):
        path.write_bytes(content[:offset] + bytes(512) + content[offset + 512 :])
        yield


@pytest.mark.parametrize(
    ("name", "codec", "stall_at", "may_fail"),
    [
        ("a.mkv", "libx264", None, False),
        ("a.mkv", "mjpeg", None, False),
        ("a.avi", "mjpeg", None, False),
        ("a.avi", "mpeg4", 30, False),
        ("a.mp4", "libx264", 30, False),
        ("a.mkv", "libx264", 30, True),
        ("a.ts", "libx264", None, True),
        ("a.flv", "libx264", None, True),
        ("a.mjpeg", "mjpeg", None, True),
    ],
)
def test_zeroed_sector_keeps_frame_numbers_or_fails(tmp_path, name, codec, stall_at, may_fail):
    path = write_coded_video(tmp_path / name, 200, codec, stall_at=stall_at)
    assert decode_codes(path) == {number: number for number in range(200)}
    failure_count = 0
    for _ in zero_sectors(path, 64 if path.suffix == ".flv" else 12):  # few sectors make FLV skip a packet
        try:
            codes = decode_codes(path)
        except MediaError as error:
            assert "how many frames are lost" in str(error)
            failure_count += 1
        else:
            assert {number: code for number, code in codes.items() if code not in (number, None)} == {}
            assert codes[199] == 199 and list(codes.values()).count(None) <= 1
    assert may_fail or failure_count == 0


@pytest.mark.parametrize(
    ("values", "bit_depth", "expected"),
    [([0, 1023], 10, 255), ([0, 4095], 12, 255), ([1, 65535], None, 255), ([0, 257 * 9], None, 9), ([0, 1023], 16, 3)],
)
def test_16_bit_image_is_scaled_by_bit_depth(tmp_path, values, bit_depth, expected):
    layouts.write_image(path := tmp_path / "a.png", np.array([values], np.uint16))
    assert read_image(str(path), bit_depth).max() == expected


def test_value_above_bit_depth_fails(tmp_path):
    layouts.write_image(path := tmp_path / "a.png", np.array([[0, 4095]], np.uint16))
    with pytest.raises(MediaError, match="exceeds bit_depth=10"):
        read_image(str(path), 10)


def test_16_bit_video_requires_bit_depth(tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=25)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 32, 32, "gray16le"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32), 1000, np.uint16), "gray16le")))
        container.mux(stream.encode())
    with pytest.raises(MediaError, match="bit_depth"):
        decode_video(path)
    assert np.abs(decode_video(path, bit_depth=10)[0].astype(int) - 250).max() <= 1
