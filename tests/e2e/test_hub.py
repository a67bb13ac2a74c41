import json
import subprocess
import sys

from tests.support.hub import PUSH_ARGUMENTS, REPO_ARGUMENTS
from tests.support.processes import find_temporary_files
from tests.support.project import find_code_blocks, wait_until


def test_concurrent_pushes_all_land_and_card_example_runs(publisher, consumer, hub):
    pushes = [publisher.start_command("push", name, *PUSH_ARGUMENTS) for name in ("rn15", "cew", "mrl")]
    assert [push.wait() for push in pushes] == [0, 0, 0]
    repo = hub.read_repo()
    assert (repo["private"], repo["commits"], len(repo["files"])) == (True, 3, 8)
    assert json.loads(hub.read_file("manifest.json"))["corpora"].keys() == {"rn15", "cew", "mrl"}
    consumer.run_command("pull", "cew", *REPO_ARGUMENTS)
    example = find_code_blocks(hub.read_file("README.md").decode(), "python")[0]
    assert "[4, 1, 3, 64, 64]" in subprocess.check_output(
        [sys.executable, "-c", example], cwd=consumer.root.path, text=True
    )


def test_killed_pull_keeps_old_file_and_next_pull_cleans_up(publisher, consumer):
    publisher.run_command("push", "rn15", *PUSH_ARGUMENTS)
    consumer.write_rn(fps=15)
    consumer.build_samples("rn15")
    old_bytes = consumer.get_path("rn15").read_bytes()
    pull = consumer.start_command("pull", "rn15", "--force", *REPO_ARGUMENTS)
    wait_until(lambda: find_temporary_files(consumer), poll_interval=0.002)
    pull.kill()
    pull.wait()
    assert consumer.get_path("rn15").read_bytes() == old_bytes and find_temporary_files(consumer)
    consumer.run_command("pull", "rn15", "--force", *REPO_ARGUMENTS)
    assert consumer.get_path("rn15").read_bytes() == publisher.get_path("rn15").read_bytes()
    assert not find_temporary_files(consumer)
