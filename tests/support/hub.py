"""A loopback Hub for the real client, in this process and in subprocesses."""

import hashlib
import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.project import wait_until

REPO_ARGUMENTS = ("--repo", "tester/eyes")
PUSH_ARGUMENTS = (*REPO_ARGUMENTS, "--licence-confirmed")


class Hub:
    def __init__(self, directory, endpoint):
        self.directory, self.endpoint = directory, endpoint

    def read_repos(self):
        return json.loads((self.directory / "repos.json").read_text())

    def read_repo(self):
        return self.read_repos()["tester/eyes"]

    def read_file(self, path):
        return (self.directory / "blobs" / self.read_repo()["files"][path]["sha256"]).read_bytes()

    def replace_file(self, path, content):
        repos, digest = self.read_repos(), hashlib.sha256(content).hexdigest()
        (self.directory / "blobs" / digest).write_bytes(content)
        git_id = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
        repos["tester/eyes"]["files"][path].update(sha256=digest, size=len(content), oid=git_id)
        (self.directory / "repos.json").write_text(json.dumps(repos))

    def update_manifest_entry(self, **values):
        manifest = json.loads(self.read_file("manifest.json"))
        manifest["corpora"]["rn15"].update(values)
        self.replace_file("manifest.json", json.dumps(manifest).encode())

    def refuse_requests(self, path_part, status, reason):
        (self.directory / "refusal.json").write_text(json.dumps([path_part, status, reason]))


@contextmanager
def serve_hub(directory, monkeypatch):
    from huggingface_hub import constants

    directory.mkdir()
    server = subprocess.Popen([sys.executable, Path(__file__).with_name("fake_hub.py"), directory / "port", directory])
    try:
        wait_until((directory / "port").exists)
        endpoint = f"http://127.0.0.1:{(directory / 'port').read_text()}"
        variables = {
            "HF_ENDPOINT": endpoint,
            "HF_TOKEN": "hf_test",
            "HF_HUB_OFFLINE": "0",
            "HF_HOME": str(directory / "client"),
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        # The client has read these from the environment at import.
        url_template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(directory / "no-token"))
        yield Hub(directory, endpoint)
    finally:
        server.kill()
        server.wait()
