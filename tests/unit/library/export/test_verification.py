import json

import pytest

import aggregator
from aggregator.catalog.body import Body
from aggregator.library.export.verification import verify_openapi
from tests.builders.crds import build_spec_root, make_crd
from tests.builders.files import save_crds


@pytest.mark.parametrize("format_name", ["client", "v2"])
def test_verify_writes_valid_document(tmp_path, format_name):
    crds = aggregator.load(demo=True)
    crds.export(format_name, tmp_path / "api.json", verify=True)
    assert (tmp_path / "api.json").read_bytes() == crds.render(format_name)


def test_verify_writes_nothing_for_invalid_document(tmp_path):
    save_crds(tmp_path / "crd.yaml", make_crd(schema=build_spec_root(size={"type": "integer", "multipleOf": -1})))
    with pytest.raises(aggregator.ExportError, match="the v2 document is not valid OpenAPI"):
        aggregator.load(tmp_path / "crd.yaml").export("v2", tmp_path / "api.json", verify=True)
    assert not (tmp_path / "api.json").exists()


def test_verify_reports_dangling_reference():
    document = json.loads(aggregator.load(demo=True).render("client"))
    del document["components"]["schemas"]["ObjectMeta"]
    with pytest.raises(aggregator.ExportError, match="ObjectMeta"):
        verify_openapi(Body.from_bytes(json.dumps(document).encode()), "client")


def test_verify_is_rejected_for_directory_format(tmp_path):
    with pytest.raises(aggregator.Error, match="not for html"):
        aggregator.load(demo=True).export("html", tmp_path / "site", verify=True)
