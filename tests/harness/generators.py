"""Runs real code generators and compilers with the commands in docs/guides/codegen.md."""

import fcntl
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.builders.crds import REPOSITORY_ROOT
from tests.harness import tools
from tests.harness.product import run_cli

IS_FULL_RUN = bool(os.environ.get("CRD_OPENAPI_TEST_FULL"))
"""Whether to run every generator on every operator and version, which takes several times as long."""
_NPM_PACKAGES = (
    "@kubernetes/client-node@2.0.3",
    "@redocly/cli@2.101.1",
    "ajv@8.21.0",
    "openapi-fetch@0.17.0",
    "openapi-typescript@7.13.0",
    "typescript@5.9.3",  # openapi-typescript requires 5.x
    "undici@8.14.1",
    "yaml-language-server@2.0.0",
)
_TOOL_ENVIRONMENT = {
    "GOPROXY": "off",
    "GOTOOLCHAIN": "local",
    "GOFLAGS": "-mod=mod",
    "npm_config_loglevel": "error",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
    "CGO_ENABLED": "0",
    "REDOCLY_TELEMETRY": "off",
    "REDOCLY_SUPPRESS_UPDATE_NOTICE": "true",
    "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def install_java():
    return tools.install_conda_packages("openjdk=25.0.2")


def install_go():
    return tools.install_conda_packages("go-nocgo=1.26.3")


def install_node():
    return tools.install_conda_packages("nodejs=26.10.0")


@cache
def _install_node_modules():
    directory = tools.CACHE_DIRECTORY / "+".join(_NPM_PACKAGES).replace("/", "-")
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / ".complete").exists():
            run_shell(
                f"npm install --prefix . --ignore-scripts --no-audit --no-fund {' '.join(_NPM_PACKAGES)}",
                directory,
                install_node(),
                npm_config_offline="false",
            )
            (directory / ".complete").touch()
    return directory / "node_modules"


def create_node_project(directory):
    """Make the npm packages importable from `directory`, and return the directories to add to PATH."""
    (directory / "node_modules").symlink_to(_install_node_modules())
    return install_node(), _install_node_modules() / ".bin"


def run_shell(script, directory, *bin_directories, **variables):
    """Run `script` in `directory` with `bin_directories` on PATH, and return its combined stdout and stderr."""
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, *bin_directories, os.environ["PATH"])))
    process = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=directory,
        env=os.environ | _TOOL_ENVIRONMENT | {"PATH": path} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        timeout=900,
    )
    assert process.returncode == 0, process.stdout[-6000:]
    return process.stdout


def read_recipe(page, heading, language="sh"):
    """Return the first `language` code block under `heading` in the guide `page`."""
    section = (REPOSITORY_ROOT / "docs/guides" / page).read_text().partition(f"# {heading}\n")[2]
    return re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]


def run_export(format_name, output, *arguments):
    process = run_cli("export", "--format", format_name, "--output", output, *arguments)
    assert process.returncode == 0, process.stderr
    return output
