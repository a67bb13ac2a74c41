"""Pushing Parquet files, and what the card says about a corpus."""

import json
import shutil

import datasets
import h5py
import pytest
from huggingface_hub import DatasetCard

from blink_core.errors import HubError
from blink_core.export import parquet
from blink_core.hub.viewer import update_viewer_metadata
from tests.support.hub import PUSH_ARGUMENTS, REPO_ARGUMENTS

SHARDS = {"cew": {"cew/parquet/test-00000-of-00001.parquet": "test"}}
OWNER_METADATA = """---
# Agreed with the board.
extra_gated_prompt: 'Sign: first'
viewer: false
configs:
- config_name: questionnaire
  data_files: answers.csv
"""


@pytest.fixture(scope="module")
def built(create_project):
    project = create_project()
    project.write_rn(fps=15, length=50)
    project.write_talkingface()
    for name in ("rn15", "talkingface"):
        project.build_samples(name, image_size=8)
    return project


@pytest.fixture
def publisher(project, built, hub):
    shutil.copytree(built.root.path, project.root.path, dirs_exist_ok=True)
    return project


def list_shards(hub):
    return sorted(path for path in hub.read_repo()["files"] if path.endswith(".parquet"))


def read_metadata(hub):
    return DatasetCard(hub.read_file("README.md").decode()).data.to_dict()


def test_pushed_repository_loads_with_datasets_and_keeps_no_stale_shards(publisher, hub, tmp_path, monkeypatch):
    publisher.run_command("push", "talkingface", *PUSH_ARGUMENTS)
    assert read_metadata(hub)["viewer"] is False and not list_shards(hub)
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "_SHARD_PIXELS", 60 * 64**2)
        publisher.run_command("push", "rn15", "talkingface", "--parquet", *PUSH_ARGUMENTS)
    assert len(list_shards(hub)) == 6 + 4 and "viewer" not in read_metadata(hub)
    for flags in (["--parquet"], [], ["--card-only"]):
        assert "unchanged" in publisher.run_command("push", "rn15", *flags, *PUSH_ARGUMENTS)

    publisher.write_config("rn15", exclude=[{"recording": "rn15_test_3", "frames": [45, 49], "reason": "dark"}])
    publisher.build_samples("rn15", image_size=8)
    publisher.run_command("push", "rn15", "--parquet", "--force", *PUSH_ARGUMENTS)
    assert len(list_shards(hub)) == 3 + 4
    for path in hub.read_repo()["files"]:
        (tmp_path / "clone" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "clone" / path).write_bytes(hub.read_file(path))
    for name, expected in (("rn15", {"train": 100, "validation": 100, "test": 90}), ("talkingface", {"test": 200})):
        splits = datasets.load_dataset(str(tmp_path / "clone"), name, cache_dir=tmp_path / "cache")
        assert splits.num_rows == expected and splits["test"][0]["eye_image"].size == (8, 8)
    assert 'load_dataset("tester/eyes", "rn15")' in hub.read_file("README.md").decode()

    publisher.build_samples("rn15", image_size=8, stride=5)
    publisher.run_command("push", "rn15", *PUSH_ARGUMENTS)
    assert {path.partition("/")[0] for path in list_shards(hub)} == {"talkingface"}
    assert [config["config_name"] for config in read_metadata(hub)["configs"]] == ["talkingface"]
    assert not list(publisher.get_path("rn15").parent.glob(".*"))


def test_viewer_metadata_keeps_owners_keys_comments_and_text():
    card = f"{OWNER_METADATA}---\n# Ours\n\n---\n"
    updated = update_viewer_metadata(card, SHARDS)
    assert updated.startswith(OWNER_METADATA) and updated.endswith("\n---\n# Ours\n\n---\n")
    assert [config["config_name"] for config in DatasetCard(updated).data["configs"]] == ["questionnaire", "cew"]
    assert update_viewer_metadata(updated, SHARDS) == updated and update_viewer_metadata(updated, {}) == card
    assert DatasetCard(update_viewer_metadata("# Ours\n", SHARDS)).text.strip() == "# Ours"


@pytest.mark.parametrize("metadata", ["a: [", "- a", "configs: 3", "configs: [{config_name: cew, data_files: a.csv}]"])
def test_unusable_metadata_is_an_error_only_with_parquet(metadata):
    card = f"---\n{metadata}\n---\nOurs"
    assert update_viewer_metadata(card, {"cew": {}}) == card
    with pytest.raises(HubError, match="on the Hub"):
        update_viewer_metadata(card, SHARDS)


def test_card_states_model_labels_missing_labels_layout_and_detected_eyes(publisher, hub):
    with h5py.File(publisher.get_path("rn15"), "r+") as file:
        models = ("short_range_detector", "full_range_detector", "face_mesh")
        file.attrs.update({f"{model}_sha256": "0" * 64 for model in models}, instances="detected", layout="eye_crops")
        ledger = json.loads(file["ledger/test"][()])
        ledger[0]["model_labelled"] = True
        del file["ledger/test"]
        file["ledger/test"] = json.dumps(ledger)
    publisher.run_command("push", "rn15", "talkingface", *PUSH_ARGUMENTS)
    hub.update_manifest_entry(unlabelled_recordings=2)
    publisher.run_command("push", "--card-only", *REPO_ARGUMENTS)
    introduction, rn15, talkingface = hub.read_file("README.md").decode().split("\n### ")
    assert introduction.count("except where stated below") == 2
    for text in ("marked the blinks of 1 recording", "2 recording(s) have frames without", "Detected eye positions"):
        assert text in rn15 and text not in talkingface
    assert "Layout eye_crops" in rn15 and "Layout" not in talkingface
