"""A running server keeps the last good CRDs."""

import shutil

from tests.builders.files import CRD_A_YAML, CRD_B_YAML, CRD_C_YAML, write_yaml_documents
from tests.harness.http import wait_until
from tests.harness.product import Server


def test_server_keeps_last_good_crds_when_directory_is_deleted(tmp_path):
    (directory := tmp_path / "crds").mkdir()
    write_yaml_documents(directory / "a.yaml", CRD_A_YAML)
    write_yaml_documents(directory / "b.yaml", CRD_B_YAML)
    with Server(directory) as server:
        content_before = server.get("/openapi/v2").content
        shutil.rmtree(directory)
        wait_until(lambda: server.get("/diagnostics").json["errors"])
        diagnostics = server.get("/diagnostics").json["diagnostics"]
        assert [diagnostic["source"] for diagnostic in diagnostics] == [str(directory)]
        assert server.get("/openapi/v2").content == content_before
        directory.mkdir()
        write_yaml_documents(directory / "c.yaml", CRD_C_YAML)
        wait_until(
            lambda: [resource["name"] for resource in server.get("/apis/example.com/v1").json["resources"]] == ["cs"]
        )
        assert server.get("/diagnostics").json["errors"] == 0
