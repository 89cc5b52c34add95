"""Sends the same request with kubectl and with `ClusterClient`, using one kubeconfig and environment."""

import json
import os
import subprocess
import sys
from unittest import mock

from aggregator.kubeclient.connection import ClusterClient
from tests.harness import tools

PLUGIN_VERSION = "client.authentication.k8s.io/v1"
SELF_SUBJECT_REVIEWS_PATH = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
SELF_SUBJECT_REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


def build_kubeconfig(cluster, user, name="test"):
    """Return a kubeconfig whose cluster, user and current context are all called `name`."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }


def write_kubeconfig_env(path, content):
    """Write a kubeconfig, and return the environment that selects it."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))
    return {"KUBECONFIG": str(path), "HOME": str(path.parent), "PATH": os.defpath}


def write_exec_plugin(path, script, **fields):
    """Write a shell script, and return the user entry that runs it. Each run adds a line to PATH.runs."""
    path.write_text(f'#!/bin/sh\necho >> "$0.runs"\n{script}\n')
    path.chmod(0o755)
    return {"exec": {"apiVersion": PLUGIN_VERSION, "command": str(path), "interactiveMode": "Never"} | fields}


def count_plugin_runs(path):
    return len(path.with_suffix(".runs").read_text())


def build_exec_credential(**status):
    return json.dumps({"apiVersion": PLUGIN_VERSION, "kind": "ExecCredential", "status": status})


def run_kubectl_with_env(env, *arguments, **options):
    """Run kubectl with `env` as its entire environment."""
    command = [tools.install_kubectl(), *arguments]
    if "stdin" not in options:
        options.setdefault("input", "")
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False, timeout=120, **options)


def replace_environment(env):
    """Return a context manager that replaces `os.environ` with `env`."""
    return mock.patch.dict(os.environ, env, clear=True)


def get_kubectl_user_info(env):
    """Return the `userInfo` that the cluster reports for kubectl."""
    process = run_kubectl_with_env(
        env, "create", "--raw", SELF_SUBJECT_REVIEWS_PATH, "--filename=-", input=json.dumps(SELF_SUBJECT_REVIEW)
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)["status"]["userInfo"]


def get_connection_user_info(cluster):
    """Return the `userInfo` that the cluster reports for the `ClusterClient` `cluster`."""
    response = cluster.request(SELF_SUBJECT_REVIEWS_PATH, body=SELF_SUBJECT_REVIEW)
    return json.loads(response.content)["status"]["userInfo"]


def get_client_user_info(env):
    with replace_environment(env):
        return get_connection_user_info(ClusterClient())


def get_verified_user_info(env):
    """Assert that kubectl and `ClusterClient` authenticate as the same user, and return the `userInfo`."""
    user_info = get_client_user_info(env)
    assert user_info == get_kubectl_user_info(env)
    return user_info


def fetch_with_both_clients(env, path="/version"):
    """Fetch `path` with kubectl and then with `ClusterClient`, assert equal content, and return it."""
    process = run_kubectl_with_env(env, "get", "--raw", path)
    assert process.returncode == 0, process.stderr
    with replace_environment(env):
        assert ClusterClient().request(path).content.decode() == process.stdout
    return process.stdout


def run_python(script):
    """Run `script` in a new interpreter, and return its stdout."""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return process.stdout
