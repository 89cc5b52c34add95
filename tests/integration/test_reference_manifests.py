"""Validates minimal manifests against a real kube-apiserver and the schemas of public operators."""

import json
import re

import yaml

import aggregator
from aggregator.views.reference.builtin.kinds import list_builtin_versions
from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY, load_snapshot, make_crd
from tests.builders.schemas import INTEGER, STRING, add_rules, build_object, build_required_spec_root
from tests.harness.examples import assert_manifests_match_json_schemas, get_page_manifest, get_page_manifests

FORMATS = "byte date date-time duration email hostname uri ipv4 ipv6 cidr mac uuid uuid4 hexcolor rgbcolor".split()  # noqa: SIM905
FORMATS += ["bsonobjectid", "creditcard", "isbn", "isbn10", "isbn13", "ssn", "uuid3", "uuid5"]
PATTERNS = (
    r"^[A-Z]{2}-\d{4}$",
    r"^arn:aws[a-z-]*:iam::\d{12}:role/.+$",
    r"^((?i)matte|gloss)\z",
    r"^(?:[[:xdigit:]]{2}:){3}\p{Lu}\x41\Q.*\E$",
    r"^[^a-zA-Z\]]+@(?P<host>x|y)??$",
    r"^(0|(([0-9]+)h)?(([0-9]+)m)?)%$",
    r"^$|^sha256:[a-f0-9]{64}$",
)


def build_choice_schema(rule):
    return add_rules(build_object(a=STRING, b=STRING), rule)


CONSTRAINED_SCHEMAS = {
    **{f"format-{name}": STRING | {"format": name} for name in FORMATS},
    **{f"pattern-{index}": STRING | {"pattern": pattern} for index, pattern in enumerate(PATTERNS)},
    **{f"text-{text}": STRING | {"enum": [text]} for text in ("y", "N", "off", "1e3", "0o17", "1_0", "null", "a: b")},
    "long": STRING | {"pattern": "^[0-9]+x$", "minLength": 20},
    "short": STRING | {"maxLength": 2},
    "negative": INTEGER | {"maximum": -10, "exclusiveMaximum": True, "multipleOf": 5},
    "narrow": {"type": "number", "minimum": 0, "maximum": 0.5, "exclusiveMinimum": True, "exclusiveMaximum": True},
    "percentage": {"x-kubernetes-int-or-string": True, "pattern": "^[0-9]+%$"},
    "set": {"type": "array", "minItems": 3, "x-kubernetes-list-type": "set", "items": STRING},
    "keyed": {
        "type": "array",
        "minItems": 2,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["port"],
        "items": {"type": "object", "required": ["port"], "properties": {"port": INTEGER}},
    },
    "map": {"type": "object", "minProperties": 2, "additionalProperties": INTEGER},
    "second": {
        "type": "object",
        "properties": {"a": STRING, "b": STRING},
        "oneOf": [{"required": ["a"]}, {"required": ["b"], "properties": {"b": {"enum": ["only"]}}}],
        "not": {"required": ["a"]},
    },
    "embedded": {
        "type": "object",
        "x-kubernetes-embedded-resource": True,
        "x-kubernetes-preserve-unknown-fields": True,
    },
    "either": build_choice_schema("has(self.a) || has(self.b)"),
    "unequal": build_choice_schema("has(self.a) != has(self.b)"),
    "sum": build_choice_schema("(has(self.a) ? 1 : 0) + (has(self.b) ? 1 : 0) == 1"),
    "filtered": build_choice_schema("[has(self.a), has(self.b)].filter(x, x).size() == 1"),
}


def test_operator_manifests_match_json_schemas(corpus):
    assert assert_manifests_match_json_schemas(load_snapshot(corpus("operators"))) == 115


def test_operator_page_manifests_pass_validation(corpus):
    crds = aggregator.load(corpus("operators"), builtins=True)
    pages = {name: text.decode() for name, text in crds.render_files("markdown").items() if name != "index.md"}
    matches = {
        name: re.search(r"## Minimal manifest\n\n```yaml\n(.*?)```", text, re.DOTALL) for name, text in pages.items()
    }
    manifests = {name: yaml.safe_load(match[1]) for name, match in matches.items() if match}
    assert {crds.validate(manifest).verdict for manifest in manifests.values()} == {"valid"}
    pages_without_manifest = pages.keys() - manifests.keys()
    # A ComponentStatus cannot be created, and a CertificateSigningRequest needs a signed request.
    assert pages_without_manifest == {
        "core/v1/componentstatuses.md",
        "certificates.k8s.io/v1/certificatesigningrequests.md",
    }
    assert all("No manifest was found" in pages[name] for name in pages_without_manifest)
    specs_by_kind = {manifest["kind"]: manifest.get("spec") for manifest in manifests.values()}
    assert "port" in specs_by_kind["TCPRoute"]["rules"][0]["backendRefs"][0]
    assert {"caCertificateRefs", "wellKnownCACertificates"} & specs_by_kind["BackendTLSPolicy"]["validation"].keys()


def test_api_server_accepts_crd_manifests(api_server, tmp_path):
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(schema=build_required_spec_root(CONSTRAINED_SCHEMAS))))
    paths = (str(DEMO_DIRECTORY), str(CASES_DIRECTORY / "edge"), str(tmp_path))
    api_server.create(*paths)
    manifests = get_page_manifests(load_snapshot(*paths))
    output = api_server.kubectl("create", "--dry-run=server", "--filename=-", stdin="---\n".join(manifests)).stdout
    assert output.count("created (server dry run)") == len(manifests) > 10


def test_api_server_accepts_builtin_manifests(api_server):
    # A Pod needs this ServiceAccount, and no controller is running to create it. A Binding needs its Pod.
    api_server.kubectl("create", "serviceaccount", "default")
    snapshot = load_snapshot(str(DEMO_DIRECTORY)).with_builtins
    manifests = {
        served_version: get_page_manifest(served_version, snapshot).yaml
        for served_version in list_builtin_versions(snapshot.builtins)
    }
    parsed_manifests = {served_version: yaml.safe_load(text) for served_version, text in manifests.items() if text}
    assert len(parsed_manifests) > 60
    for served_version, manifest in sorted(parsed_manifests.items(), key=lambda item: item[0].kind != "Pod"):
        namespace = "namespaces/default/" if served_version.crd.namespaced else ""
        query = "fieldValidation=Strict" if served_version.kind == "Pod" else "fieldValidation=Strict&dryRun=All"
        response = api_server.request(
            f"/{served_version.api_path}/{namespace}{served_version.crd.names.plural}?{query}", "POST", manifest
        )
        assert response.status == 201, response.content
