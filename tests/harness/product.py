"""Runs the installed `crd-openapi` command in a subprocess."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.harness.http import fetch, wait_until
from tests.harness.kubectl import run_kubectl

COMMAND = Path(sys.executable).with_name("crd-openapi")


def _build_environment(overrides):
    """Return the environment plus `overrides`, isolated so that no test can use the developer's cluster."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("KUBERNETES_", "CRD_OPENAPI_"))
    }
    return inherited | {"KUBECONFIG": os.devnull} | (overrides or {})


def run_cli(*arguments, stdin=None, env=None, **options):
    """Run `crd-openapi` with `arguments` until it exits."""
    command = [COMMAND, *arguments]
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=_build_environment(env), check=False, **options
    )


class Server:
    """`crd-openapi serve` on a free loopback port."""

    def __init__(self, *arguments, bind="127.0.0.1:0", ready=True, stdin=None, env=None, ca=None, command=COMMAND):
        self._command = [command, "serve", *(["--bind", bind] if bind else []), *arguments]
        self._ready, self._stdin, self._env, self.ca = ready, stdin, env, ca

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile("a")
        self.process = subprocess.Popen(
            self._command,
            stdin=self._stdin or subprocess.DEVNULL,
            stderr=self._log,
            env=_build_environment(self._env),
            cwd=tempfile.gettempdir(),
            start_new_session=True,
        )
        try:
            scheme, port = self._wait_while_running(
                lambda: re.search(r"Serving on (https?)://\S+:(\d+)", self.log)
            ).groups()
            self.url = f"{scheme}://127.0.0.1:{port}"
            self._wait_while_running(lambda: self.get("/readyz" if self._ready else "/livez").status == 200)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @contextmanager
    def suspend(self):
        """Stop the server's process group with SIGSTOP for the duration of the `with` block."""
        os.killpg(self.process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self.process.pid, signal.SIGCONT)

    def get(self, path, headers=None, method="GET", body=None):
        return fetch(self.url + path, method, headers, body, self.ca)

    def kubectl(self, *arguments, prefix="", **options):
        return run_kubectl(*arguments, server=self.url + prefix, **options)

    def _wait_while_running(self, condition):
        def check_condition():
            if self.process.poll() is not None:
                raise RuntimeError(f"the server exited with code {self.process.returncode}:\n{self.log}")
            return condition()

        return wait_until(check_condition, 180, 0.01)
