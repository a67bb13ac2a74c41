"""Reading a mutated text file either succeeds or raises BlinkError."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from blink_core.corpora.parsing import parse_annotation
from blink_core.corpora.spec import derive_spec, derive_stride
from blink_core.demo import layouts
from blink_core.errors import BlinkError
from tests.support.project import create_clip

TOKENS = [b"", b"\n", b" ", b"\xff", b"\0", b"9" * 30, b"? ", b"!!x "]
TOKENS += """- : # nan inf 1e400 null [ ] {} " , true &a *a [[]] ² . 2027-13-45""".encode().split()
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(TOKENS)), min_size=1, max_size=4)
fuzz = settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def apply_edits(content, changes):
    for position, length, token in changes:
        at = int(position * len(content))
        content = content[:at] + token + content[at + length :]
    return content


@pytest.fixture(scope="module")
def examples(create_project):
    project, clip = create_project(), create_clip(13, (3,))
    project.write_files("RN/test/rn30/1/a.avi", "mpeblink2.0/test/1/video.mp4")
    project.write_files("RN/test/rn30/1/a.tag", content=layouts.format_tag_file(clip))
    project.write_files("RN/test/rn30/1/a.txt", content="".join(f"{frame} {frame / 30}\n" for frame in range(13)))
    film = json.dumps(layouts.create_film_annotation([clip]))
    project.write_files("mpeblink2.0/test/1/annotation_WFLW.json", content=film)
    layouts.write_cew_faces(project.raw_directory / "CEW", clip)
    layouts.write_hust_clip(project.raw_directory / "HUST-LEBW/test/blink/1/13", clip)
    return {
        name: (project.load_corpus(name), recording, [Path(path).read_bytes() for path in recording.annotations])
        for name in ("rn30", "cew", "hust_lebw", "mpeblink")
        for recording in project.discover_recordings(name)[:1]
    }


@pytest.mark.parametrize(("name", "index"), [("rn30", 0), ("rn30", 1), ("cew", 0), ("hust_lebw", 0), ("mpeblink", 0)])
@fuzz
@given(changes=edits)
def test_mutated_annotation_raises_only_blink_error(examples, name, index, changes):
    corpus, recording, contents = examples[name]
    for file_index, (path, content) in enumerate(zip(recording.annotations, contents, strict=True)):
        Path(path).write_bytes(apply_edits(content, changes) if file_index == index else content)
    with suppress(BlinkError):
        assert parse_annotation(corpus, recording).shots


@fuzz
@given(changes=edits)
def test_mutated_yaml_raises_only_blink_error(project, changes):
    project.write_config("rn30", stride=5, fps=29.97, positive_band={"test": [0, 1]}, quality_signals=["eye_blur"],
                  exclude=[{"recording": "a", "frames": [1, 2], "reason": "b"}])  # fmt: skip
    path = project.root.config_directory / "rn30.yaml"
    path.write_bytes(apply_edits(path.read_bytes(), changes))
    with suppress(BlinkError):
        corpus = project.load_corpus("rn30")
        assert derive_stride(corpus, derive_spec(corpus)) >= 1
