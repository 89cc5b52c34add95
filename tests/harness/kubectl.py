"""Runs the real kubectl, isolated from the user's configuration and caches."""

import json
import os
import subprocess
import tempfile

from tests.harness import tools


def run_kubectl(*arguments, server=None, kubeconfig=None, stdin=None, check=True):
    with tempfile.TemporaryDirectory() as home:
        server_flags = ["--server", server] if server else []
        command = [
            tools.install_kubectl(),
            *server_flags,
            "--kubeconfig",
            kubeconfig or os.devnull,
            "--cache-dir",
            home,
            *arguments,
        ]
        process = subprocess.run(command, input=stdin, capture_output=True, text=True, env={"HOME": home}, check=False)
    assert not check or process.returncode == 0, process.stderr
    return process


def write_kubeconfig(path, server, ca=None, **user):
    """Write a kubeconfig to `path` and return `path`. `user` contains the credentials, such as `token`."""
    cluster = {"server": server} | ({"certificate-authority": str(ca)} if ca else {})
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    path.write_text(json.dumps(kubeconfig))
    return path
