"""Builders for TLS certificates, ServiceAccounts and RBAC rules."""

import subprocess

from tests.harness import tools
from tests.harness.kubectl import write_kubeconfig

_RBAC = "/apis/rbac.authorization.k8s.io/v1"


def write_self_signed_certificate(directory, name="tls"):
    """Write a self-signed loopback certificate and its key, and return both paths."""
    certificate, key = directory / f"{name}.crt", directory / f"{name}.key"
    options = (
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -addext subjectAltName=IP:127.0.0.1,DNS:localhost"
    )
    command = [tools.install_openssl(), *options.split(), "-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def build_bearer_header(token):
    return {"Authorization": f"Bearer {token}"}


class Account:
    """A new ServiceAccount that is granted the RBAC `rules`."""

    def __init__(self, cluster, name, *rules):
        self._cluster, self._name, self._role_count = cluster, name, 0
        self.user = f"system:serviceaccount:default:{name}"
        accounts_path = "/api/v1/namespaces/default/serviceaccounts"
        self._post(accounts_path, {"metadata": {"name": name}})
        self.token = self._post(f"{accounts_path}/{name}/token", {"spec": {}})["status"]["token"]
        self.headers = build_bearer_header(self.token)
        self.kubeconfig = write_kubeconfig(
            cluster.directory / f"{name}.json", cluster.url, cluster.ca, token=self.token
        )
        if rules:
            self.grant(*rules)

    def grant(self, *rules):
        self._role_count += 1
        metadata = {"name": f"test-{self._name}-{self._role_count}"}
        self._post(f"{_RBAC}/clusterroles", {"metadata": metadata, "rules": rules})
        binding = {"roleRef": {"kind": "ClusterRole"} | metadata, "subjects": [{"kind": "User", "name": self.user}]}
        self._post(f"{_RBAC}/clusterrolebindings", {"metadata": metadata} | binding)

    def _post(self, path, body):
        response = self._cluster.request(path, "POST", body)
        assert response.status == 201, response.content
        return response.json


def build_url_policy_rule(*paths):
    return {"nonResourceURLs": paths, "verbs": ["get"]}


def build_crd_policy_rule(*verbs, resource="customresourcedefinitions", names=()):
    return {"apiGroups": ["apiextensions.k8s.io"], "resources": [resource], "verbs": verbs, "resourceNames": names}


def restrict_discovery(cluster):
    """Delete the default ClusterRoleBinding that lets every authenticated user read /openapi."""
    assert cluster.request(f"{_RBAC}/clusterrolebindings/system:discovery", "DELETE").status == 200
