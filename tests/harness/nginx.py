"""Runs a real nginx with docs/nginx.conf."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.builders.crds import REPOSITORY_ROOT
from tests.harness import tools
from tests.harness.http import fetch, find_free_ports, wait_until


@contextmanager
def run_nginx_proxy(cluster, server_port, directory):
    """Run nginx in front of `cluster` and the server on `server_port`, and yield its URL."""
    (port,) = find_free_ports(1)
    configuration = (REPOSITORY_ROOT / "docs" / "nginx.conf").read_text()
    for documented, actual in (
        (":8080;", f":{server_port};"),
        (":6443;", f":{cluster.port};"),
        (":8443 ", f":{port} "),
    ):
        configuration = configuration.replace(documented, actual)
    (directory / "nginx.conf").write_text(configuration)
    for name, extension in (("proxy.crt", "crt"), ("proxy.key", "key"), ("cluster-ca.crt", "crt")):
        shutil.copy(cluster.directory / f"apiserver.{extension}", directory / name)
    user_directive = "user root root;" if os.geteuid() == 0 else ""
    directives = f"master_process off; {user_directive}"
    with subprocess.Popen(
        [tools.install_nginx(), "-p", directory, "-e", "stderr", "-c", "nginx.conf", "-g", directives]
    ) as nginx:
        try:
            url = f"https://127.0.0.1:{port}"
            wait_until(lambda: fetch(f"{url}/version", ca=cluster.ca).status == 200, 20)
            yield url
        finally:
            nginx.kill()
