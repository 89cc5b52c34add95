"""CRD admission, compared with a real kube-apiserver."""

import json
from contextlib import closing
from random import Random

import pytest

from tests.builders import random_crds
from tests.builders.admission import build_metadata_crd
from tests.builders.crds import load_crd, make_crd
from tests.harness.admission import get_admission_errors
from tests.harness.api_server import CRDS_PATH
from tests.harness.http import open_connection
from tests.harness.product import run_cli
from tests.tables.admission import ACCEPTED_CRDS, APPROVAL_ANNOTATION, REJECTED_CRDS


@pytest.fixture(scope="module")
def get_server_error(api_server):
    """Yield a function that creates a CRD as a dry run and returns the error message, or "" on success."""
    with closing(open_connection(api_server.url, api_server.ca)) as connection:

        def create_dry_run(crd):
            headers = {"Authorization": f"Bearer {api_server.token}", "Content-Type": "application/json"}
            connection.request("POST", f"{CRDS_PATH}?dryRun=All", json.dumps(crd), headers)
            response = connection.getresponse()
            body = json.load(response)
            assert response.status in (201, 400, 422), body
            return body.get("message", "")

        yield create_dry_run


@pytest.mark.parametrize("name", REJECTED_CRDS)
def test_invalid_crd_is_rejected_by_api_server_and_admission(get_server_error, name):
    code, crd, path = REJECTED_CRDS[name]
    assert get_server_error(crd)
    for diagnostics in (get_admission_errors(crd), load_crd(crd).diagnostics):
        assert any(diagnostic.code.slug == code and diagnostic.field.endswith(path) for diagnostic in diagnostics), (
            diagnostics
        )
    assert bool(load_crd(crd).crds) == (code != "invalid-crd")


@pytest.mark.parametrize("name", ACCEPTED_CRDS)
def test_valid_crd_is_accepted_by_api_server_and_admission(get_server_error, name):
    assert get_server_error(ACCEPTED_CRDS[name]) == ""
    assert get_admission_errors(ACCEPTED_CRDS[name]) == []


@pytest.mark.parametrize(
    ("generate_crd", "crd_count"),
    [
        (random_crds.generate_structural_crd, 1000),
        (random_crds.generate_default_crd, 600),
        (random_crds.generate_rule_crd, 600),
        (random_crds.generate_format_crd, 300),
        (random_crds.generate_pattern_crd, 300),
    ],
)
def test_admission_matches_api_server_on_random_schemas(get_server_error, generate_crd, crd_count):
    random, rejected_count, disagreements = Random(1), 0, []
    for crd in (generate_crd(random) for _ in range(crd_count)):
        server_error, admission_errors = get_server_error(crd), get_admission_errors(crd)
        rejected_count += bool(server_error)
        if bool(server_error) != bool(admission_errors):
            disagreements.append((crd["spec"]["versions"][0], server_error, admission_errors))
    assert disagreements == []
    assert 0.2 < rejected_count / crd_count < 0.8


def test_kcp_groups_fail_admission_but_load(get_server_error):
    for group in ("", "apps"):
        crd = make_crd(group=group)
        assert get_server_error(crd)
        assert [diagnostic.path for diagnostic in get_admission_errors(crd)] == [("spec", "group")]
        assert load_crd(crd).diagnostics == ()


def test_check_skips_admission_for_crds_from_cluster(api_server):
    crd = build_metadata_crd("reviewed.k8s.io", annotations={APPROVAL_ANNOTATION: "unapproved"})
    api_server.apply(crd)
    api_server.wait_until_published()
    process = run_cli("check", "--strict", "--no-builtins", "--kubeconfig", api_server.kubeconfig)
    assert process.returncode == 0
    assert process.stdout == "1 CRD published, 0 errors, 0 warnings\n"
