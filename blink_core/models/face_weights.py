"""Finds, downloads and verifies the files of Google's face models (Apache-2.0)."""

import hashlib
from importlib.util import find_spec
from pathlib import Path

from blink_core.errors import MissingExtraError, ModelError, format_missing_extra

BASE_URL = "https://storage.googleapis.com/mediapipe-assets/tasks/testdata/vision"
DIRECTORY_NAME = "mediapipe"
# The generation and SHA-256 of each file, in the order that `FaceNetworks` takes them.
MODEL_FILES = {
    "face_detection_short_range.tflite": (
        1782184645070605,
        "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    ),
    "face_detection_full_range_sparse.tflite": (
        1782184637874534,
        "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
    ),
    "face_landmark.tflite": (1782184659286057, "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814"),
}
MODEL_DIGESTS = tuple(digest for _, digest in MODEL_FILES.values())


def has_faces_extra() -> bool:
    """Return whether the runtime of the face models is installed."""
    return find_spec("ai_edge_litert") is not None


def _load_model(name: str, weights_dir: str | None, allow_download: bool) -> bytes:
    import pooch

    generation, digest = MODEL_FILES[name]
    url, cache_directory = f"{BASE_URL}/{name}?generation={generation}", pooch.os_cache("blink-assets") / DIRECTORY_NAME
    remedy = f"Get it from {url}, put it in a directory called {DIRECTORY_NAME}, and set weights_dir to its parent."
    if not weights_dir or not (path := Path(weights_dir, DIRECTORY_NAME, name).expanduser()).is_file():
        path = cache_directory / name
        try:
            if allow_download:
                pooch.get_logger().setLevel("WARNING")
                pooch.retrieve(url, f"sha256:{digest}", name, cache_directory)
            path.stat()
        except (OSError, ValueError) as error:
            cause = "the download has another hash" if type(error) is ValueError else type(error).__name__
            raise ModelError(
                f"The face model {name} is missing, and cannot be downloaded ({cause}). {remedy}"
            ) from None
    if hashlib.sha256(content := path.read_bytes()).hexdigest() != digest:
        raise ModelError(f"{path} is not the expected model, whose SHA-256 is {digest}. {remedy}")
    return content


def load_face_models(weights_dir: str | None, allow_download: bool = True) -> tuple[bytes, ...]:
    """Return each model's content: from `weights_dir`, else the user's cache, else, if `allow_download`, Google."""
    if not has_faces_extra():
        raise MissingExtraError(format_missing_extra("faces", "Finding faces in plain video"))
    return tuple(_load_model(name, weights_dir, allow_download) for name in MODEL_FILES)
