import pytest

from blink_core.errors import BlinkError


def test_flags_override_yaml_settings(project):
    project.write_talkingface()
    project.write_config("talkingface", fps=20, window_seconds=1, image_size=32,
        stride=20, split="train", has_eye_state=False,
                  quality_signals=["eye_blur"], processed_dir="x", h5_path="y")  # fmt: skip
    project.write_config("all", datasets=["rn15", "rn30"], batch_size=4)
    samples = project.build_samples("talkingface", image_size=16)
    sample = samples["talking|000020|left"]
    assert (len(samples), sample["split"], sample["eye_image"].shape) == (10, "train", (20, 3, 16, 16))
    assert "eye_blur" in sample and not {"eye_state", "eye_jitter"} & set(sample)


def test_written_spec_is_valid_yaml_override(demo, project):
    project.write_talkingface()
    project.write_config("talkingface", demo.root.get_spec_path("talkingface").read_text())
    assert "eye_feature" not in project.build_samples("talkingface", features=True)["talking|000000|left"]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [("rn30", {"stride": 46}, "would skip frames"), ("rn30", {"window_seconds": 1e6}, "exceeds the limit"),
     ("cew", {"has_blink_presence": True}, "does not annotate"), ("rn30", {"adapter": "tga"}, "Did you mean 'tag'")],
)  # fmt: skip
def test_settings_that_cannot_be_met(demo_copy, name, settings, message):
    demo_copy.write_config(name, **settings)
    with pytest.raises(BlinkError, match=message):
        demo_copy.build_samples(name)
