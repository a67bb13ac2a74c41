"""The real Hub client, against a server on loopback."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import h5py
import hf_xet
import pytest
from huggingface_hub import HfApi, constants

from blink_core import limits
from blink_core.errors import HubError
from blink_core.hub.errors import translate_hub_errors
from tests.support.hub import PUSH_ARGUMENTS, REPO_ARGUMENTS
from tests.support.project import REPOSITORY_ROOT, keep_records


def test_push_sends_nothing_without_confirmation_token_and_valid_file(publisher, hub, monkeypatch):
    publisher.write_config("mrl")
    assert "nothing grants the right" in publisher.run_command("push", "mrl", *REPO_ARGUMENTS, status=1)
    assert "--repo" in publisher.run_command("push", "mrl", "--licence-confirmed", status=1)
    assert "nothing to push" in publisher.run_command("push", "all", status=1)
    publisher.build_samples("mrl", limit_per_subject=6, force=True)
    assert "partial" in publisher.run_command("push", "mrl", *PUSH_ARGUMENTS, status=1)
    with h5py.File(publisher.get_path("rn15"), "r+") as file:
        del file["test/rn15_test_1|000000|left"]
    assert "fails its checks" in publisher.run_command("push", "rn15", *PUSH_ARGUMENTS, status=1)
    os.truncate(publisher.get_path("rn15"), limits.HUB_FILE_BYTES + 1)  # a sparse file
    assert "the Hub's limit of 500,000,000,000" in publisher.run_command("push", "rn15", *PUSH_ARGUMENTS, status=1)
    publisher.get_path("rn15").unlink()
    monkeypatch.setenv("HF_TOKEN", "")
    assert "hf auth login" in publisher.run_command("push", "cew", *PUSH_ARGUMENTS, status=1)
    assert not (hub.directory / "requests.log").exists()


def test_pull_installs_what_push_published(publisher, consumer, hub):
    publisher.run_command("push", "rn15", "cew", "mrl", *PUSH_ARGUMENTS)
    manifest = json.loads(hub.read_file("manifest.json"))["corpora"]
    assert manifest["cew"]["sha256"] == hashlib.sha256(publisher.get_path("cew").read_bytes()).hexdigest()
    assert "unchanged" in publisher.run_command("push", "cew", *PUSH_ARGUMENTS)
    assert "unchanged" in publisher.run_command("push", "--card-only", *REPO_ARGUMENTS)
    assert hub.read_repo()["commits"] == 3

    (hub.directory / "drop_once").touch()
    consumer.run_command("pull", "all", *REPO_ARGUMENTS)
    assert not (hub.directory / "drop_once").exists()
    for name in manifest:
        assert consumer.get_path(name).read_bytes() == publisher.get_path(name).read_bytes()
        assert consumer.root.get_spec_path(name).read_bytes() == hub.read_file(f"{name}/{name}.yaml")
    assert "up to date" in consumer.run_command("pull", "cew", *REPO_ARGUMENTS)
    assert "file: pulled" in consumer.run_command("status", "cew")
    assert Path(consumer.run_command("report", "cew").strip()).exists()
    card = hub.read_file("README.md").decode()
    assert "Synthetic" in card and "| test    | 20 " in card

    consumer.write_rn(fps=15)
    assert "pulled from the Hub" in consumer.run_command("build", "rn15", "--no-features", status=1)
    consumer.build_samples("rn15", force=True)
    assert "--force" in consumer.run_command("pull", "rn15", *REPO_ARGUMENTS, status=1)
    consumer.run_command("pull", "rn15", "--force", *REPO_ARGUMENTS)
    assert consumer.get_path("rn15").read_bytes() == publisher.get_path("rn15").read_bytes()


def test_smaller_corpus_requires_force_for_push_and_pull(publisher, consumer, hub):
    publisher.run_command("push", "rn15", *PUSH_ARGUMENTS)
    consumer.run_command("pull", "rn15", *REPO_ARGUMENTS)
    complete = hub.read_file("rn15/rn15.h5")
    keep_records(next(publisher.raw_directory.glob("RN/test/rn15/1/*.tag")), range(100))
    publisher.build_samples("rn15", force=True)
    for project, arguments in ((publisher, ("push", *PUSH_ARGUMENTS)), (consumer, ("pull", *REPO_ARGUMENTS))):
        output = project.run_command(*arguments, "rn15", status=1)
        assert "20 annotated frames of rn15_test_1" in output and "--force" in output
        assert (
            hub.read_file("rn15/rn15.h5") if project is publisher else project.get_path("rn15").read_bytes()
        ) == complete
        project.run_command(*arguments, "rn15", "--force")
    assert consumer.get_path("rn15").read_bytes() == publisher.get_path("rn15").read_bytes() != complete


def test_push_keeps_owners_front_matter_and_text(publisher, hub):
    owner_text = "---\nextra_gated_prompt: Sign first  # agreed with the board\n---\n# Ours\nEthics approval 17."
    (api := HfApi()).create_repo("tester/eyes", repo_type="dataset", private=True)
    api.upload_file(
        path_or_fileobj=owner_text.encode(), path_in_repo="README.md", repo_id="tester/eyes", repo_type="dataset"
    )
    publisher.run_command("push", "cew", *PUSH_ARGUMENTS)
    hub.replace_file("README.md", hub.read_file("README.md") + b"\n## Citation\n")
    publisher.run_command("push", "mrl", *PUSH_ARGUMENTS)
    card = hub.read_file("README.md").decode()
    assert card.startswith(owner_text) and card.endswith("\n## Citation\n")
    assert (card.count("### cew"), card.count("### mrl")) == (1, 1)


def test_card_without_markers_is_replaced_not_duplicated(publisher, hub):
    publisher.run_command("push", "cew", *PUSH_ARGUMENTS)
    for name in ("README.md", "manifest.json"):
        hub.replace_file(name, (REPOSITORY_ROOT / "tests" / "data" / "version3_repository" / name).read_bytes())
    assert "unchanged" in publisher.run_command("push", "--card-only", *REPO_ARGUMENTS)
    hub.replace_file("README.md", hub.read_file("README.md") + b"\n\nEthics approval 17.")
    publisher.run_command("push", "mrl", *PUSH_ARGUMENTS)
    card = hub.read_file("README.md").decode()
    assert card.count("## Loading") == 1 and "### mrl" in card and card.endswith("Ethics approval 17.")


@pytest.mark.parametrize(
    ("path_part", "status", "reason"),
    [
        ("/batch", 403, "Private repository storage limit reached"),
        ("/lfs/", 402, "Payment required"),
        ("/commit/", 400, "Invalid file"),
    ],
)
def test_refusal_gives_servers_reason_and_no_wrong_advice(publisher, hub, path_part, status, reason):
    hub.refuse_requests(path_part, status, reason)
    output = publisher.run_command("push", "cew", *PUSH_ARGUMENTS, status=1)
    assert f"{status}: {reason}" in output and "Log in" not in output and "again later" not in output


@pytest.mark.parametrize(
    "error_type",
    [
        RuntimeError,
        ValueError,
        OSError,
        ConnectionError,
        TimeoutError,
        hf_xet.XetAuthenticationError,
        hf_xet.XetObjectNotFoundError,
    ],
)
def test_xet_exceptions_are_translated(error_type):
    with pytest.raises(HubError, match="the cause"), translate_hub_errors("tester/eyes"):
        raise error_type("the cause")


def test_push_to_public_repository_requires_public(publisher, hub):
    publisher.run_command("push", "cew", "--public", *PUSH_ARGUMENTS)
    assert "--public" in publisher.run_command("push", "mrl", *PUSH_ARGUMENTS, status=1)
    assert (hub.read_repo()["private"], hub.read_repo()["commits"]) == (False, 1)


def test_build_publishes_when_configured_and_escapes_text(publisher, hub):
    publisher.write_config("mrl", hub_repo="tester/eyes", licence_confirmed=True, credit="<b>x</b> [a](b) | $repo")
    publisher.run_command("build", "mrl")
    assert hub.read_file("mrl/mrl.h5") == publisher.get_path("mrl").read_bytes()
    assert b"tester/eyes" not in hub.read_file("mrl/mrl.h5")
    assert r"\<b\>x\</b\> \[a\](b) \| \$repo" in hub.read_file("README.md").decode()


def test_failed_pull_names_cause_and_keeps_local_files(publisher, consumer, hub, tmp_path, monkeypatch):
    publisher.run_command("push", "rn15", *PUSH_ARGUMENTS)
    consumer.write_rn(fps=15)
    consumer.build_samples("rn15")

    def read_local_files():
        return {path: path.read_bytes() for path in consumer.root.processed_directory.rglob("*") if path.is_file()}

    def run_failing_pull(*arguments):
        return consumer.run_command("pull", "--force", *(arguments or ("rn15", *REPO_ARGUMENTS)), status=1)

    expected = read_local_files()
    assert "no dataset repository tester/nose" in run_failing_pull("rn15", "--repo", "tester/nose")
    assert "Did you mean 'rn15'" in run_failing_pull("rn16", *REPO_ARGUMENTS)
    assert "no such revision" in run_failing_pull("rn15", "--revision", "v9", *REPO_ARGUMENTS)
    with h5py.File(linked := shutil.copy(publisher.get_path("rn15"), tmp_path / "linked.h5"), "r+") as file:
        file["extra"] = h5py.ExternalLink("other.h5", "/")
    hub.replace_file("rn15/rn15.h5", linked.read_bytes())
    assert "checksum" in run_failing_pull()
    hub.update_manifest_entry(sha256=hashlib.sha256(linked.read_bytes()).hexdigest())
    assert "links to another file" in run_failing_pull()
    hub.update_manifest_entry(schema_version=4)
    assert "Upgrade blink-assets" in run_failing_pull()
    hub.replace_file("manifest.json", json.dumps({"corpora": {"../../up": {}}}).encode())
    assert "not one that blink-assets wrote" in run_failing_pull("all", *REPO_ARGUMENTS)
    monkeypatch.setenv("HF_TOKEN", "")
    assert "HF_TOKEN" in run_failing_pull()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "cannot be reached" in run_failing_pull()
    assert read_local_files() == expected
