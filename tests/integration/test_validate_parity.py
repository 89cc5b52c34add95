"""`validate` returns the same verdicts, fields and reasons as a real kube-apiserver."""

import json
from itertools import permutations
from random import Random
from uuid import uuid4

import pytest
import yaml

import aggregator
from tests.builders.crds import CASES_DIRECTORY, build_spec_root, load_snapshot, make_crd
from tests.builders.schema_strategies import iter_mutations
from tests.builders.schemas import INTEGER, STRING, add_rules
from tests.harness.dry_runs import describe_mismatch, get_collection_path
from tests.harness.examples import get_page_manifests
from tests.harness.http import wait_until
from tests.tables.json_schema_objects import build_probe_crd, generate_probes

DRY_RUN_QUERY = "?dryRun=All&fieldValidation=Strict"


def remove_namespace(manifest):
    metadata = {key: value for key, value in manifest.get("metadata", {"name": "a"}).items() if key != "namespace"}
    return manifest | {"metadata": metadata}


def assert_same_verdicts(api_server, crds, manifests, **options):
    """Assert that `crds.validate` agrees with a dry run on each manifest, and that the server rejects at least one."""
    urls, mismatches = {}, []
    rejected_count = 0
    for manifest in manifests:
        key = manifest["apiVersion"], manifest["kind"]
        url = urls.get(key) or urls.setdefault(key, get_collection_path(api_server, manifest))
        response = api_server.request(url + DRY_RUN_QUERY, "POST", manifest)
        rejected_count += response.status != 201
        if difference := describe_mismatch(response, crds.validate(manifest), **options):
            mismatches.append(f"{json.dumps(manifest)[:600]}\n  {difference}")
    assert not mismatches, "\n".join(mismatches[:12])
    assert rejected_count > 0


def install_crd(api_server, tmp_path, crd):
    (tmp_path / "crd.json").write_text(json.dumps(crd))
    api_server.apply(crd)
    api_server.wait_until_published()
    return aggregator.load(tmp_path / "crd.json")


def test_gateway_api_examples_match_api_server(api_server, corpus):
    directory = corpus("manifests")
    api_server.create(directory / "crds")
    crds = aggregator.load(directory / "crds")
    for verdict, expected_count in (("valid", 72), ("invalid", 30)):
        results = [
            result for result in crds.validate_files(directory / verdict).results if "gateway" in result.api_version
        ]
        assert [result.verdict for result in results] == [verdict] * expected_count
    documents = (
        manifest
        for file in sorted(directory.glob("*valid/**/*.yaml"))
        for manifest in yaml.safe_load_all(file.read_text())
    )
    manifests = [
        remove_namespace(manifest) for manifest in documents if manifest and "gateway" in manifest["apiVersion"]
    ]
    assert_same_verdicts(api_server, crds, manifests)
    random = Random(1)
    mutated_manifests = (
        manifest | {"spec": spec}
        for manifest in manifests
        for spec in sample_up_to(random, iter_mutations(manifest["spec"]), 8)
    )
    assert_same_verdicts(api_server, crds, mutated_manifests)


def sample_up_to(random, choices, max_count):
    choices = list(choices)
    return random.sample(choices, min(max_count, len(choices)))


def test_mutated_operator_manifests_match_api_server(api_server, corpus):
    paths = [path for path in sorted(corpus("operators").iterdir()) if path.name not in ("gateway-api", "kcp")]
    api_server.create(*paths)
    crds, random = aggregator.load(*paths), Random(2)
    manifests = list(map(yaml.safe_load, get_page_manifests(load_snapshot(*paths))))
    known_gvks = {(manifest["apiVersion"], manifest["kind"]) for manifest in manifests}
    handwritten_manifests = yaml.safe_load_all((CASES_DIRECTORY / "codegen" / "objects.yaml").read_text())
    manifests += [
        remove_namespace(manifest)
        for manifest in handwritten_manifests
        if (manifest["apiVersion"], manifest["kind"]) in known_gvks
    ]
    mutated_manifests = [
        manifest | {"spec": spec}
        for manifest in manifests
        for spec in sample_up_to(random, iter_mutations(manifest.get("spec")), 14)
    ]
    assert len(mutated_manifests) > 500
    assert_same_verdicts(api_server, crds, manifests + mutated_manifests)


def test_schema_keywords_match_api_server(api_server, tmp_path):
    crds = install_crd(api_server, tmp_path, build_probe_crd())
    manifests = [
        manifest
        for manifest, _ in generate_probes()
        if (manifest.get("apiVersion"), manifest.get("kind")) == ("example.com/v1", "Probe")
    ]
    assert_same_verdicts(api_server, crds, manifests)


def test_check_digit_formats_match_api_server(api_server, tmp_path):
    names = ("creditcard", "isbn", "isbn10", "isbn13")
    crds = install_crd(api_server, tmp_path, build_gadget_crd(**{name: STRING | {"format": name} for name in names}))
    prefixes = ("4111 1111 1111 111", "9111-1111-1111-111", "37828224631000", "0-306-40615-", "978-0-306-40615-")
    values = [prefix + check_digit for prefix in prefixes for check_digit in "0123456789X"]
    assert_same_verdicts(api_server, crds, [build_gadget(dict.fromkeys(names, value)) for value in values])


def test_multiple_of_and_integer_rounding_match_api_server(api_server, tmp_path):
    factors = {"cents": 0.01, "tenths": 0.1, "large": 1.1}
    fields = {name: {"type": "number", "multipleOf": factor} for name, factor in factors.items()} | {"whole": INTEGER}
    crds = install_crd(api_server, tmp_path, build_gadget_crd(**fields))
    numbers = (
        0.07, -0.07, 0.29, 19.99, 0.0700000001, 0.070000001, 0.3, -0.5, 3.3, 7.7, 3.000000001, 2.999999999, 1e-12,
    )  # fmt: skip
    assert_same_verdicts(api_server, crds, [build_gadget(dict.fromkeys(fields, number)) for number in numbers])


def test_one_of_reports_closest_failing_branch(api_server, tmp_path):
    branches = [
        {"required": ["other"], "properties": {"name": {"enum": ["a"]}}},
        {"properties": {"size": {"minimum": 2}}, "required": ["size"]},
        {"required": ["other"], "allOf": [{"required": ["name"]}, {"required": ["size"]}]},
        {"anyOf": [{"required": ["name", "size", "other"]}]},
    ]
    object_schema = {"type": "object", "properties": {"name": STRING, "size": INTEGER, "other": STRING}}
    fields = {
        f"f{index}": object_schema | {"oneOf": list(pair)} for index, pair in enumerate(permutations(branches, 2))
    }
    crds = install_crd(api_server, tmp_path, build_gadget_crd(**fields))
    values = ({}, {"name": "b"}, {"size": 1}, {"name": "b", "size": 1})
    assert_same_verdicts(api_server, crds, [build_gadget(dict.fromkeys(fields, value)) for value in values])


VALUES_BY_FORMAT = {
    "email": [
        "a@b", "é@é.fr", "a b@c.d", "a@b..c", ".a@b.c", "a@", "a @b", "a@ b", "a@b\n", "mailto:a@b", '"a b"@c',
        "A. B <a@b>", "A, B <a@b>", '"A, B" <a@b>', "<a@b", "a@b (x (y))", "a@b (x", "(x) a@b", "A (x) <a@b>",
        '""@c', "a@[10.0.0.1]", "a@[::1]", "a@[x]", "a@b, c@d", "group: a@b;", "group: a@b, c@d;", "group:;",
    ],
    "hostname": [
        "a", "a-", "a-b", "ab-c", "a.b", "a-b.cd", "a_b.cd", "1.2.3.4", "a.com.", "a-.com", "a$b.com", "*.a.com",
        "é.fr", "😀.ws", "a.😀😀", "a\u3002com", "e\u0301.com", "é" * 31, "é" * 32,
        "a" * 63 + ".com", "a" * 64 + ".com", "a." * 127 + "bc",
    ],
    "uri": [
        "/a", "a", "//a", "*", "", "urn:a:%zz", "http://a b", "http://a/b c", "http://a/%zz", "http://a/?%zz",
        "http://a#b", "http://a/#%zz", "http://a:b", "http://[::1]:80", "http://[a]", "http://u p@a", "http://a|b",
    ],
}  # fmt: skip


def test_email_hostname_and_uri_formats_match_api_server(api_server, tmp_path):
    crds = install_crd(
        api_server, tmp_path, build_gadget_crd(**{name: STRING | {"format": name} for name in VALUES_BY_FORMAT})
    )
    assert_same_verdicts(
        api_server, crds, [build_gadget({name: value}) for name in VALUES_BY_FORMAT for value in VALUES_BY_FORMAT[name]]
    )


EMBEDDED = {"type": "object", "x-kubernetes-embedded-resource": True, "x-kubernetes-preserve-unknown-fields": True}
PORT = {"type": "object", "required": ["name"], "properties": {"name": STRING, "port": INTEGER | {"minimum": 1}}}
SET = {"type": "array", "items": STRING | {"maxLength": 3}, "x-kubernetes-list-type": "set"}
FIELDS = {
    "size": INTEGER | {"maximum": 5},
    "replicas": INTEGER,
    "tags": SET,
    "tagsByName": {"type": "object", "additionalProperties": SET},
    "ports": {"type": "array", "items": PORT, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    "plain": {"type": "array", "items": PORT},
    "template": EMBEDDED,
    "templates": {"type": "object", "additionalProperties": EMBEDDED},
    "zone": STRING | {"x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}]},
    "even": INTEGER | {"x-kubernetes-validations": [{"rule": "self % 2 == 0"}]},
}


def build_gadget(spec=None, **metadata):
    return {"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": metadata or {"name": "a"}, "spec": spec or {}}


def build_gadget_crd(**fields):
    crd = make_crd("Gadget", schema=build_spec_root(**fields))
    paths = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    crd["spec"]["versions"][0]["subresources"] = {"scale": paths}
    return crd


def test_metadata_lists_scale_and_embedded_resources_match_api_server(api_server, tmp_path):
    crds = install_crd(api_server, tmp_path, build_gadget_crd(**FIELDS))
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1", "controller": True}
    metadata = [
        *({"name": name} for name in ("", "A", "a..b", "a" * 254)),
        *({"name": "a", "generateName": prefix} for prefix in ("a-", "A-", "a.")),
        *(
            {"name": "a", key: value}
            for key in ("labels", "annotations")
            for value in ({"a b": "c"}, {"a": "b c"}, {"a": 1}, [])
        ),
        *({"name": "a", "finalizers": value} for value in (["a b"], ["orphan", "foregroundDeletion"], "a")),
        *(
            {"name": "a", "ownerReferences": value}
            for value in ([owner], [{}], [owner, owner | {"uid": "2"}], [owner | {"x": 1}])
        ),
        {"name": "a", "ownerReferences": [owner | {"kind": "Event", "blockOwnerDeletion": False}]},
        {"name": "a", "annotations": {"a": "b" * 300_000}},
        {"name": "a", "label": {}},
        {"name": "a", "creationTimestamp": None, "uid": "1"},
        {"name": "a", "creationTimestamp": "soon"},
        {"name": 1},
    ]
    pod = {"apiVersion": "v1", "kind": "Pod"}
    templates = [{}, pod, pod | {"kind": "a b"}, pod | {"apiVersion": "a/b/c"}, pod | {"kind": 1}, pod | {"kind": ""}]
    templates += [
        pod | {"metadata": value}
        for value in ({"name": "a/b"}, {"labels": {"a b": ""}}, {"colour": 1}, {"namespace": "A"})
    ]
    templates += [pod | {"metadata": {"generation": -1, "managedFields": [{"operation": "Apply"}, {}]}}]
    specs = [
        *({"replicas": count} for count in (-1, 0, 1 << 31)),
        {"tags": ["a", "b", "a", "a"]},
        {"tagsByName": {"x": ["a", "a"]}},
        {"ports": [{"name": "a"}, {"name": "b"}, {"name": "a", "port": 1}]},
        {"ports": [None, 1]},
        *({"template": value} for value in templates),
        *({"templates": {"x": value}} for value in templates),
    ]
    assert_same_verdicts(api_server, crds, [*(build_gadget(**value) for value in metadata), *map(build_gadget, specs)])
    generated = [build_gadget(generateName=prefix) for prefix in ("a-", "A-", "a.")]
    assert_same_verdicts(api_server, crds, generated, messages=False)  # messages contain a random name


@pytest.fixture
def assert_update_parity(api_server, tmp_path):
    """Return a function that stores an object under a permissive schema, tightens it, and compares update results."""

    def compare_updates(old_spec, new_specs, crd=None, **old_fields):
        permissive_schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        api_server.apply(build_gadget_crd() | {"spec": make_crd("Gadget", schema=permissive_schema)["spec"]})
        api_server.wait_until_published()
        old = build_gadget(old_spec, name=uuid4().hex) | old_fields
        url = get_collection_path(api_server, old)
        wait_until(lambda: api_server.request(url + DRY_RUN_QUERY, "POST", build_gadget({"any": 1})).status == 201)
        stored = api_server.request(url, "POST", old).json
        crds = install_crd(api_server, tmp_path, crd or build_gadget_crd(**FIELDS))
        wait_until(lambda: api_server.request(url + DRY_RUN_QUERY, "POST", build_gadget({"any": 1})).status == 400)
        for spec in new_specs:
            new = build_gadget(old_spec | spec, **old["metadata"])
            request_body = new | {"metadata": stored["metadata"]}
            response = api_server.request(f"{url}/{old['metadata']['name']}{DRY_RUN_QUERY}", "PUT", request_body)
            assert not describe_mismatch(response, crds.validate(new, old)), spec

    return compare_updates


def test_updates_ratchet_unchanged_values(assert_update_parity):
    invalid_port = {"name": "a", "port": 0}
    old = {
        "size": 9,
        "zone": "a",
        "even": 1,
        "ports": [invalid_port],
        "plain": [invalid_port],
        "tags": ["long", "long"],
    }
    new_specs = [
        {}, {"size": 8}, {"size": 5}, {"zone": "b"}, {"even": 3}, {"even": 2}, {"replicas": -1},
        {"ports": [{"name": "b"}, invalid_port]}, {"ports": [invalid_port | {"name": "b"}]},
        {"plain": [invalid_port, {"name": "b"}]}, {"tags": ["a", "a"]}, {"tagsByName": {"x": ["a", "a"]}},
    ]  # fmt: skip
    assert_update_parity(old, new_specs)


def test_metadata_updates_match_api_server(api_server, tmp_path):
    crd = build_gadget_crd()
    root = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    root["x-kubernetes-validations"] = [{"rule": "self.metadata.?generateName.orValue('a') != ''"}]
    crds, url = install_crd(api_server, tmp_path, crd), get_collection_path(api_server, build_gadget())
    old = api_server.request(url, "POST", build_gadget(name="ending", finalizers=["example.com/a"])).json
    changes = [
        *({"generateName": prefix} for prefix in ("", "A", "a/")),
        {"deletionTimestamp": "2024-01-01T00:00:00Z"},
        {"deletionGracePeriodSeconds": 0},
        {"finalizers": ["example.com/a", "example.com/b"]},
    ]

    def compare_metadata_updates(stored):
        for change in changes:
            new = stored | {"metadata": stored["metadata"] | change}
            response = api_server.request(f"{url}/ending{DRY_RUN_QUERY}", "PUT", new)
            assert not describe_mismatch(response, crds.validate(new, stored)), change

    compare_metadata_updates(old)
    compare_metadata_updates(api_server.request(f"{url}/ending", "DELETE").json)


def test_uncorrelatable_values_are_not_ratcheted(assert_update_parity):
    schemaless_object = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    parent_schema = add_rules(
        {"type": "object", "properties": {"size": INTEGER, "free": schemaless_object}}, "self.size < 2"
    )
    crd = build_gadget_crd(parent=parent_schema, ports=FIELDS["ports"], size=INTEGER)
    assert_update_parity({"parent": {"size": 3, "free": {"a": 1}}}, [{}, {"size": 1}], crd)
    assert_update_parity({"parent": {"size": 3, "free": {}}}, [{}, {"size": 1}], crd)
    assert_update_parity({"ports": [{"port": 1}]}, [{}, {"size": 1}], crd)


@pytest.mark.parametrize("old_fields", [{}, {"status": {"size": 2}}])
def test_root_rules_receive_old_status_and_are_not_ratcheted(assert_update_parity, old_fields):
    root = build_spec_root(size=INTEGER)
    root["properties"]["status"] = {"type": "object", "properties": {"size": INTEGER}, "default": {"size": 1}}
    root["properties"] |= {
        "apiVersion": STRING,
        "kind": STRING,
        "metadata": {"type": "object", "properties": {"name": STRING}},
    }
    rules = ("!has(self.status) || self.status.size <= self.spec.size", "self.spec.size < 9")
    crd = make_crd("Gadget", schema=add_rules(root, *rules))
    crd["spec"]["versions"][0]["subresources"] = {"status": {}}
    assert_update_parity({"size": 9}, [{"size": size} for size in (0, 1, 2, 9)], crd, **old_fields)


def test_rules_receive_normalized_embedded_metadata(assert_update_parity):
    pod = {"apiVersion": "v1", "kind": "Pod"}
    changes = ({"labels": {}}, {"creationTimestamp": None}, {"labels": {"a": "b"}})
    new_specs = [{"template": pod | {"metadata": {"name": "a"} | change}} for change in changes]
    crd = build_gadget_crd(template=add_rules(EMBEDDED, "self == oldSelf"))
    assert_update_parity({"template": pod | {"metadata": {"name": "a"}}}, new_specs, crd)


def test_number_and_set_edge_cases_match_api_server(api_server, tmp_path):
    sets = {"type": "object", "properties": dict.fromkeys("ab", SET | {"maxItems": 5})}
    fields = {"sets": add_rules(sets, "self.?a.orValue([]) == self.b"), "whole": INTEGER}
    fields |= {"tenths": {"type": "number", "multipleOf": 0.1}, "large": {"type": "number", "minimum": 1500000}}
    specs = [{"sets": {"a": ["x", "y"], "b": items_b}} for items_b in (["y", "x"], ["x", "z"])]
    specs += [{"whole": 2**63}, {"whole": -(2**63)}, {"tenths": 3}, {"large": 1.5}, {"large": 1}]
    assert_same_verdicts(
        api_server, install_crd(api_server, tmp_path, build_gadget_crd(**fields)), map(build_gadget, specs)
    )


def test_sets_with_unhashable_items_match_api_server(api_server, tmp_path):
    atomic = {"type": "object", "properties": {"a": INTEGER}, "x-kubernetes-map-type": "atomic"}
    items = {"numbers": {"type": "number"}, "bytes": STRING | {"format": "byte", "maxLength": 8}, "objects": atomic}
    rules = ("self == self", "size(self + self) == size(self)")
    fields = {name: add_rules(SET | {"items": item, "maxItems": 5}, *rules) for name, item in items.items()}
    specs = [{"numbers": [1]}, {"numbers": [1.5]}, {"bytes": ["YQ=="]}, {"objects": [{"a": 1}]}, {"objects": []}]
    crds = install_crd(api_server, tmp_path, build_gadget_crd(**fields))
    # The Go panic message has two variants.
    assert_same_verdicts(api_server, crds, map(build_gadget, specs), messages=False)


def test_deprecated_version_warning_matches_api_server(api_server, tmp_path):
    deprecated = ("v1alpha1", "v1beta1", "v1beta2", "v4")
    crd = make_crd("Relic", versions=("v1", "v2", "v3", *deprecated), unserved=("v3",))
    for version in crd["spec"]["versions"]:
        version["deprecated"] = version["name"] in deprecated
    crd["spec"]["versions"][-2]["deprecationWarning"] = "Move on."
    crds, warnings = install_crd(api_server, tmp_path, crd), {}
    for name in deprecated:
        manifest = {"apiVersion": f"example.com/{name}", "kind": "Relic", "metadata": {"name": "a"}}
        response = api_server.request(get_collection_path(api_server, manifest) + DRY_RUN_QUERY, "POST", manifest)
        (warning,) = crds.validate(manifest).warnings
        assert response.headers["Warning"] == f'299 - "{warning.message}"'
        warnings[name] = warning.message
    assert warnings["v1alpha1"] == "example.com/v1alpha1 Relic is deprecated; use example.com/v2 Relic"
