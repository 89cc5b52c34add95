"""Parses the code blocks in the documentation and runs them in a shell."""

import os
import re
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tests.builders.crds import REPOSITORY_ROOT
from tests.harness import tools
from tests.harness.http import fetch, find_free_ports, wait_until

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
FENCED_BLOCK_PATTERN = r"^(?P<indent> *)```(?P<language>\w*)\n(?P<code>(?s:.*?))^(?P=indent)```$"


class CodeBlock(NamedTuple):
    heading: str
    language: str
    code: str
    output: str = ""
    """The expected output, from the `text` block that follows the code."""

    def assert_output(self, actual_output):
        """Assert that `actual_output` contains every line of the expected output."""
        assert [line for line in self.output.splitlines() if line not in actual_output] == [], actual_output


def read_code_blocks(page, heading=None, language="sh"):
    """Return the `language` code blocks of `page`, or only those directly under `heading`."""
    blocks, current_heading = [], ""
    for match in re.finditer(
        rf"{FENCED_BLOCK_PATTERN}|^#+ (?P<heading>.*)$", (DOCS_DIRECTORY / page).read_text(), re.MULTILINE
    ):
        if match["heading"]:
            current_heading = match["heading"]
        elif match["language"] == "text":
            blocks[-1] = blocks[-1]._replace(output=match["code"])
        else:
            blocks.append(CodeBlock(current_heading, match["language"], textwrap.dedent(match["code"])))
    return [block for block in blocks if block.language == language and heading in (None, block.heading)]


class Terminal:
    """A shell with an isolated HOME and no kubeconfig. Free ports replace the documented ports 8080 and 18080."""

    def __init__(self, directory, home):
        self.directory, self._cwd_file = directory, home / "cwd"
        self._port, self._secondary_port = find_free_ports(2)
        self.url = f"http://127.0.0.1:{self._port}"
        bin_directories = (
            Path(sys.executable).parent,
            tools.install_kubectl().parent,
            tools.install_helm().parent,
            os.environ["PATH"],
        )
        self.env = {
            "PATH": os.pathsep.join(map(str, bin_directories)),
            "HOME": str(home),
            "KUBECONFIG": os.devnull,
            "CRD_OPENAPI_BIND": f"127.0.0.1:{self._port}",
        }

    def run(self, block, exit_code=0):
        """Run `block`, assert its exit code and output, and return the output. A `cd` persists across calls."""
        with self._start_shell(f"trap 'pwd > {self._cwd_file}' EXIT\n{block.code}") as shell:
            actual_output = shell.communicate(timeout=120)[0]
        assert shell.returncode == exit_code, actual_output
        block.assert_output(actual_output)
        if self._cwd_file.exists():
            self.directory = Path(self._cwd_file.read_text().strip())
        return actual_output

    @contextmanager
    def run_server(self, block):
        """Run `block`, which starts the server, in the background for the duration of the `with` statement."""
        with self._start_shell(block.code):
            wait_until(lambda: fetch(f"{self.url}/readyz").status == 200)
            yield

    @contextmanager
    def _start_shell(self, script):
        script = script.replace(":8080", f":{self._port}").replace(":18080", f":{self._secondary_port}")
        with subprocess.Popen(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=self.directory,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as shell:
            try:
                yield shell
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
