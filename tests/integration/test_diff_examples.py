"""A real kube-apiserver confirms the examples of `diff`.

The old and the new CRDs are installed at the same time, in separate API groups.
"""

import json
from copy import deepcopy
from dataclasses import replace
from itertools import count

import pytest

import aggregator
from aggregator.core.data import get_at_path
from aggregator.core.manifests.documents import read_documents
from aggregator.diffing.counterexamples import to_example_path
from aggregator.diffing.model import Update
from aggregator.validation.correlation import NO_OLD_VALUE
from tests.builders.crds import build_spec_root, make_crd
from tests.builders.upgrades import OPERATORS, diff_crds, list_release_pairs
from tests.harness.api_server import CRDS_PATH
from tests.harness.http import wait_until
from tests.tables.schema_changes import BREAKING_CHANGES, BREAKING_ROOT_CHANGES

GROUP_COUNTER = count()


class InstalledCrds:
    """CRDs installed in the API server under a unique group."""

    def __init__(self, api_server, crds):
        self.server, self.group, self.specs = api_server, f"side{next(GROUP_COUNTER)}.example.com", {}
        for crd in map(deepcopy, crds):
            spec = self.specs[crd["spec"]["names"]["kind"]] = crd["spec"] | {"group": self.group}
            spec.pop("conversion", None)  # no webhook runs here
            metadata = {"name": f"{spec['names']['plural']}.{self.group}"}
            response = api_server.request(CRDS_PATH, "POST", crd | {"metadata": metadata, "spec": spec})
            assert response.status == 201, response.content

    def get_collection_path(self, manifest):
        """Return the collection path for `manifest`, or None if its kind and version are not served."""
        spec, version = self.specs.get(manifest["kind"]), manifest["apiVersion"].rpartition("/")[2]
        if not spec or not any(entry["name"] == version and entry["served"] for entry in spec["versions"]):
            return None
        namespace = "/namespaces/default" if spec["scope"] == "Namespaced" else ""
        return f"/apis/{self.group}/{version}{namespace}/{spec['names']['plural']}"

    def write_object(self, url, method, manifest, query=""):
        """Write `manifest` and return the stored object, or None if it is rejected."""
        body = manifest | {"apiVersion": f"{self.group}/{manifest['apiVersion'].rpartition('/')[2]}"}
        response = wait_until(
            lambda: (response := self.server.request(url + query, method, body)).status != 404 and response
        )
        assert response.status in (200, 201, 422), response.content
        return response.json if response.status != 422 else None

    def apply_example(self, change):
        """Apply the example or update of `change` and return the stored object, or None if it is rejected."""
        if change.example:
            url = self.get_collection_path(change.example)
            return url and self.write_object(url, "POST", change.example, "?dryRun=All")
        before, after, subresource = change.update
        url, name = self.get_collection_path(before), before["metadata"]["name"]
        # If the new CRD already rejects the initial create, that also confirms the example.
        if not (stored := self.write_object(url, "POST", before)):
            return None
        if subresource and "status" in before:
            stored = self.write_object(f"{url}/{name}/status", "PUT", before | {"metadata": stored["metadata"]})
        target_url = f"{url}/{name}/{subresource}".rstrip("/")
        result = stored and self.write_object(target_url, "PUT", after | {"metadata": stored["metadata"]})
        assert self.server.request(f"{url}/{name}", "DELETE").status == 200
        return result


def is_confirmed(change, old, new):
    old_result, new_result = old.apply_example(change), new.apply_example(change)
    if not old_result or not new_result:
        return bool(old_result)
    if change.code == "field-added":
        return False  # The default of a new field is breaking only if the object is rejected.
    path = to_example_path(change.path_segments)
    values = [
        get_at_path(stored | {"apiVersion": None, "metadata": None}, path, NO_OLD_VALUE)
        for stored in (old_result, new_result)
    ]
    return values[0] != values[1]


def iter_crds(directory):
    for path in sorted(directory.iterdir()):
        with path.open("rb") as file:
            manifests = [manifest.value for document in read_documents(file) for manifest in document.manifests]
        yield from (manifest for manifest in manifests if manifest.get("kind") == "CustomResourceDefinition")


@pytest.mark.parametrize("operator", OPERATORS)
def test_api_server_confirms_examples_between_releases(api_server, corpus, operator):
    pairs = list_release_pairs(corpus("upgrades") / operator)
    installed_crds = {
        directory: InstalledCrds(api_server, iter_crds(directory)) for directory in dict.fromkeys(sum(pairs, ()))
    }
    breaking_changes = []
    for old, new in pairs:
        changes = aggregator.diff(aggregator.load(old), aggregator.load(new)).changes
        breaking_changes += (change for change in changes if change.level == "breaking")
        changes_with_examples = [change for change in changes if change.example or change.update]
        assert changes_with_examples
        assert [
            change
            for change in changes_with_examples
            if not is_confirmed(change, installed_crds[old], installed_crds[new])
        ] == []
    assert breaking_changes
    assert all(change.example or change.update for change in breaking_changes)


def test_api_server_confirms_example_for_each_keyword(api_server):
    cases_by_kind = {f"Case{index}": case for index, case in enumerate(BREAKING_CHANGES.values())}
    old, new = (
        [make_crd(kind, schema=build_spec_root(x=case[case_index])) for kind, case in cases_by_kind.items()]
        for case_index in (0, 1)
    )
    installed_crds = InstalledCrds(api_server, old), InstalledCrds(api_server, new)
    for old_crd, new_crd in zip(old, new, strict=True):
        (change,) = (change for change in diff_crds(old_crd, new_crd) if change.level == "breaking")
        assert is_confirmed(change, *installed_crds), json.dumps(change.to_json())


def test_api_server_rejects_null_newly_visible_to_ancestor(api_server):
    cases = {
        "Negated": BREAKING_CHANGES["a null below not"],
        "Immutable": BREAKING_CHANGES["a null below an immutable object"],
    }
    old, new = (
        InstalledCrds(
            api_server, [make_crd(kind, schema=build_spec_root(x=case[index])) for kind, case in cases.items()]
        )
        for index in (0, 1)
    )
    for kind, (old_schema, new_schema, _, value) in cases.items():
        (change,) = diff_crds(
            *(make_crd(kind, schema=build_spec_root(x=schema)) for schema in (old_schema, new_schema))
        )
        assert change.example["spec"] == {"x": value}
        # The old CRD stored the example without the null. The same manifest is then applied again.
        reapplication = replace(
            change, example=None, update=Update(change.example | {"spec": {"x": {}}}, change.example)
        )
        assert old.apply_example(reapplication)
        assert new.apply_example(reapplication) is None


@pytest.mark.parametrize("name", BREAKING_ROOT_CHANGES)
def test_api_server_confirms_root_and_subresource_examples(api_server, name):
    old, new, _ = BREAKING_ROOT_CHANGES[name]
    (change,) = (change for change in diff_crds(old, new) if change.level == "breaking")
    assert is_confirmed(change, InstalledCrds(api_server, [old]), InstalledCrds(api_server, [new])), json.dumps(
        change.to_json()
    )
