"""A real kube-apiserver with its etcd, on loopback."""

import json
import shutil
import subprocess
import uuid

from tests.harness import tools
from tests.harness.http import fetch, find_free_ports, wait_until
from tests.harness.kubectl import run_kubectl, write_kubeconfig

CRDS_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
# Each token equals its username. Only admin has any permissions.
_TOKENS = 'admin,admin,1,"system:masters"\nalice,alice,2\nbob,bob,3\n'
_BUILTIN_LABEL_SELECTOR = "kube-aggregator.kubernetes.io/automanaged=onstart"


class ApiServer:
    token = "admin"

    def __init__(self, directory, *flags, release=tools.KUBERNETES_RELEASE):
        self.directory, self._flags = directory, flags
        self._etcd_executable = tools.install_etcd()
        self._api_server_executable = tools.install_kube_apiserver(release)
        directory.mkdir(parents=True, exist_ok=True)
        self._etcd_port, self._peer_port, self.port = find_free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca = directory / "apiserver.crt"
        self.kubeconfig = write_kubeconfig(directory / "kubeconfig", self.url, self.ca, token=self.token)
        self.process = self._etcd_process = None
        (directory / "tokens.csv").write_text(_TOKENS)
        subprocess.run(
            [tools.install_openssl(), "genrsa", "-out", directory / "sa.key"], check=True, capture_output=True
        )

    def __enter__(self):
        self._start_etcd()
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in filter(None, (self.process, self._etcd_process)):
            process.kill()
            process.wait()

    def start(self):
        self.process = self._start_process(
            self._api_server_executable,
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--cert-dir=.",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-key-file=sa.key",
            "--service-account-signing-key-file=sa.key",
            "--service-account-issuer=https://127.0.0.1",
            *self._flags,
        )
        wait_until(lambda: self.request("/readyz").status == 200, 180)

    def kill(self):
        """Kill the API server and leave etcd running."""
        self.process.kill()
        self.process.wait()

    def restore(self, snapshot):
        """Stop the cluster, restore etcd from `snapshot`, and restart."""
        self.__exit__()
        shutil.rmtree(self.directory / "etcd")
        self.etcdctl(
            "snapshot", "restore", snapshot, f"--data-dir={self.directory / 'etcd'}", *self._build_etcd_member_flags()
        )
        self._start_etcd()
        self.start()

    def advance_revision(self, write_count):
        """Write to etcd `write_count` times, and return its revision."""
        url, key = f"http://127.0.0.1:{self._etcd_port}/v3/kv/put", json.dumps({"key": "dGljaw=="})
        responses = [fetch(url, "POST", body=key) for _ in range(write_count)]
        return int(responses[-1].json["header"]["revision"])

    def request(self, path, method="GET", body=None, headers=None):
        request_headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"} | (
            headers or {}
        )
        return fetch(self.url + path, method, request_headers, None if body is None else json.dumps(body), self.ca)

    def kubectl(self, *arguments, **options):
        return run_kubectl(*arguments, kubeconfig=self.kubeconfig, **options)

    def create(self, *paths):
        """Create the CRDs in the files and directories `paths`, and wait until they are published."""
        self.kubectl("create", "--recursive", "--validate=false", *(f"--filename={path}" for path in paths))
        self.wait_until_published()

    def apply(self, crd):
        """Create or replace `crd` without waiting for it to be published."""
        path = f"{CRDS_PATH}/{crd['metadata']['name']}"

        def try_write():
            existing = self.request(path)
            if existing.status == 404:
                return self.request(CRDS_PATH, "POST", crd)
            response = self.request(path, "PUT", crd | {"metadata": existing.json["metadata"] | crd["metadata"]})
            return response.status != 409 and response

        response = wait_until(try_write)
        assert response.status in (200, 201), response.content

    def delete(self, name):
        assert self.request(f"{CRDS_PATH}/{name}", "DELETE").status == 200
        wait_until(lambda: self.request(f"{CRDS_PATH}/{name}").status == 404)

    def etcdctl(self, *arguments, stdin=None):
        command = [tools.install_etcd("etcdctl"), f"--endpoints=127.0.0.1:{self._etcd_port}", *arguments]
        return subprocess.run(command, input=stdin, check=True, capture_output=True, text=True).stdout

    def store_in_etcd(self, crd):
        """Write `crd` directly to etcd, bypassing admission. An upgraded cluster can contain such CRDs."""
        crd = crd | {"metadata": crd["metadata"] | {"uid": str(uuid.uuid4()), "generation": 1}}
        key = f"/registry/apiextensions.k8s.io/customresourcedefinitions/{crd['metadata']['name']}"
        self.etcdctl("put", key, stdin=json.dumps(crd))

    def get_builtin_paths(self):
        path = f"/apis/apiregistration.k8s.io/v1/apiservices?labelSelector={_BUILTIN_LABEL_SELECTOR}"
        services = self.request(path).json["items"]
        return {f"apis/{service['spec'].get('group')}/{service['spec']['version']}" for service in services}

    def wait_until_published(self, timeout=300):
        """Wait until discovery lists every served version of every CRD. OpenAPI is updated shortly afterwards."""
        builtin_paths = self.get_builtin_paths()  # a built-in group-version shadows its CRDs
        expected = {
            (crd["spec"]["group"], version["name"], crd["spec"]["names"]["plural"])
            for crd in self.request(CRDS_PATH).json["items"]
            for version in crd["spec"]["versions"]
            if version["served"] and f"apis/{crd['spec']['group']}/{version['name']}" not in builtin_paths
        }
        accept = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}

        def fetch_discovered_resources():
            return {
                (group["metadata"]["name"], version["version"], resource["resource"])
                for group in self.request("/apis", headers=accept).json["items"]
                for version in group["versions"]
                for resource in version.get("resources") or ()
            }

        wait_until(lambda: expected <= fetch_discovered_resources(), timeout)

    def _build_etcd_member_flags(self):
        peer_url = f"http://127.0.0.1:{self._peer_port}"
        return f"--initial-advertise-peer-urls={peer_url}", f"--initial-cluster=default={peer_url}"

    def _start_etcd(self):
        client_url = f"http://127.0.0.1:{self._etcd_port}"
        self._etcd_process = self._start_process(
            self._etcd_executable,
            "--data-dir=etcd",
            f"--listen-client-urls={client_url}",
            f"--advertise-client-urls={client_url}",
            f"--listen-peer-urls=http://127.0.0.1:{self._peer_port}",
            *self._build_etcd_member_flags(),
        )

    def _start_process(self, executable, *flags):
        with open(self.directory / f"{executable.name}.log", "a") as log:
            return subprocess.Popen([executable, *flags], cwd=self.directory, stdout=log, stderr=log)
