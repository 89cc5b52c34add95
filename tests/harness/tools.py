"""Installs the real programs that tests compare against, from conda-forge on first use."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

CACHE_DIRECTORY = Path(os.environ.get("CRD_OPENAPI_TEST_TOOLS") or Path.home() / ".cache" / "crd-openapi-tools")
KUBERNETES_RELEASE = "1.34.3"

# Runs in a subprocess, because rattler's threads can crash an interpreter that is shutting down.
_INSTALL_SCRIPT = """
import asyncio, os, sys, rattler
async def install(prefix, *specs):
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
asyncio.run(install(*sys.argv[1:]))
os._exit(0)
"""


def install_conda_packages(*specs):
    """Install `specs` into a cached environment, and return its bin directory."""
    prefix = CACHE_DIRECTORY / "+".join(specs).replace("=", "-")
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            subprocess.run([sys.executable, "-c", _INSTALL_SCRIPT, prefix, *specs], check=True)
            (prefix / ".complete").touch()
    return prefix / "bin"


def install_kube_apiserver(release=KUBERNETES_RELEASE):
    return install_conda_packages(f"kubernetes-server={release}") / "kube-apiserver"


def install_kubectl():
    return install_conda_packages(f"kubernetes-client={KUBERNETES_RELEASE}") / "kubectl"


def install_etcd(program="etcd"):
    return install_conda_packages("etcd") / program


def install_helm():
    return install_conda_packages("kubernetes-helm") / "helm"


def install_terraform():
    """Return the Terraform executable and the plugin directory that contains its Kubernetes provider."""
    bin_directory = install_conda_packages("terraform=1.15.5", "terraform-provider-kubernetes=3.1.0")
    return bin_directory / "terraform", bin_directory.parent / "plugins"


def install_openssl():
    return install_conda_packages("openssl") / "openssl"


def install_nginx():
    return install_conda_packages("nginx").parent / "sbin" / "nginx"
