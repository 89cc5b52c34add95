"""Random changes to random schemas. Objects are generated independently of the counterexample search."""

from collections import Counter
from copy import deepcopy
from random import Random

import pytest

from aggregator.admission.kind_registry import KindRegistry
from aggregator.diffing import compare_snapshots
from aggregator.kube.crd.admission import check_crd_rules
from aggregator.schema.keywords import JUNCTORS, X_LIST_MAP_KEYS, X_LIST_TYPE, X_MAP_TYPE
from aggregator.schema.walker import walk_schema
from aggregator.validation.prune import prune_unknown_fields
from tests.builders.crds import build_catalog
from tests.builders.schemas import PRESERVE_UNKNOWN
from tests.builders.upgrades import build_crd_with_field

FIELD_NAMES = "abc"
VALUES_BY_TYPE = {
    "string": ["", "a", "b", "ab", "abc", "1"],
    "integer": [-1, 0, 1, 2, 3, 4],
    "number": [0, 0.5, 1, 2.5],
    "boolean": [True, False],
}
SIZES = [0, 1, 2, 3]
BOUNDS = {
    "minimum": [0, 1, 1.5, 2],
    "maximum": [1, 2, 2.5, 3],
    "exclusiveMinimum": [True],
    "exclusiveMaximum": [True],
    "multipleOf": [1, 2, 4],
}
KEYWORDS_BY_TYPE = {
    "string": {"minLength": SIZES, "maxLength": SIZES, "pattern": ["^a", "b$", "^[ab]*$", "^[a-c]+$", "a|1"]},
    "integer": BOUNDS,
    "number": BOUNDS,
    "boolean": {},
    "array": {"minItems": SIZES[:3], "maxItems": SIZES, X_LIST_TYPE: ["atomic", "set"]},
    "object": {"minProperties": SIZES[:3], "maxProperties": SIZES, **{key: [True] for key in PRESERVE_UNKNOWN}},
}


def generate_schema(random, depth=0):
    type_name = (
        random.choice(["object", "object", "array", *VALUES_BY_TYPE] if depth < 2 else list(VALUES_BY_TYPE))
        if depth
        else "object"
    )
    node = {"type": type_name}
    if type_name == "array":
        node["items"] = generate_schema(random, depth + 1)
    elif type_name == "object" and depth and random.random() < 0.2:
        node["additionalProperties"] = generate_schema(random, depth + 1)
    elif type_name == "object":
        node["properties"] = {name: generate_schema(random, depth + 1) for name in random.sample(FIELD_NAMES, 2)}
    for _ in range(random.choice([0, 1, 1, 2])):
        mutate_schema(random, node)
    return node


def generate_value(random, node):
    if random.random() < 0.05:
        return None
    if "enum" in node and node["type"] not in VALUES_BY_TYPE:
        return random.choice(node["enum"])
    if node["type"] == "array":
        return [generate_value(random, node["items"]) for _ in range(random.choice(SIZES))]
    if node["type"] != "object":
        return random.choice(node.get("enum") or VALUES_BY_TYPE[node["type"]])
    additional_schema = node.get("additionalProperties") or (
        PRESERVE_UNKNOWN.keys() <= node.keys() and {"type": random.choice(list(VALUES_BY_TYPE))}
    )
    field_schemas = {
        name: field for name in FIELD_NAMES if (field := node.get("properties", {}).get(name, additional_schema))
    }
    return {name: generate_value(random, field) for name, field in field_schemas.items() if random.random() < 0.65}


def generate_condition(random, node, subject="self", depth=0):
    if depth < 2 and random.random() < 0.45:
        template = random.choice(
            ["({} || {})", "({} || {})", "({} && {})", "!({})", "({} ? {} : true)", "(({}) == ({}))"]
        )
        return template.format(*(generate_condition(random, node, subject, depth + 1) for _ in range(2)))
    comparison = f"{random.choice(['<', '<=', '>', '>=', '==', '!='])} {random.choice(SIZES)}"
    if node.get("properties"):
        name = random.choice(sorted(node["properties"]))
        child_condition = generate_condition(random, node["properties"][name], f"{subject}.{name}", depth + 1)
        presence_tests = [f"has({subject}.{field_name})" for field_name in sorted(node["properties"])]
        count_expression = random.choice(
            [
                f"[{', '.join(presence_tests)}].filter(x, x).size()",
                "+".join(f"({test} ? 1 : 0)" for test in presence_tests),
            ]
        )
        guarded_conditions = [
            f"(!has({subject}.{name}) || {child_condition})",
            f"(has({subject}.{name}) ? {child_condition} : true)",
        ]
        return random.choice(
            [f"has({subject}.{name})", *guarded_conditions, child_condition, f"{count_expression} {comparison}"]
        )
    if node["type"] == "array":
        child_condition = generate_condition(random, node["items"], f"i{depth}", depth + 1)
        comprehensions = [
            f"{subject}.{macro}(i{depth}, {child_condition})" for macro in ("all", "all", "exists", "exists_one")
        ]
        return random.choice(
            [
                *comprehensions,
                f"size({subject}) {comparison}",
                f"{subject}.filter(i{depth}, {child_condition}).size() {comparison}",
            ]
        )
    text = random.choice(VALUES_BY_TYPE["string"])
    conditions_by_type = {
        "string": [
            f"{subject} == '{text}'",
            f"{subject} in ['a', '{text}']",
            f"{subject}.startsWith('{text}')",
            f"{subject}.size() {comparison}",
        ],
        "integer": [f"{subject} {comparison}", f"{subject} + 1 {comparison}", f"{subject} % 2 == 0"],
        "boolean": [subject],
    }
    return random.choice(conditions_by_type.get(node["type"], ["true"]))


def generate_branch(random, node, depth=0):
    if depth < 2 and random.random() < 0.25:
        return generate_junctor(random, node, depth + 1)
    if (fields := node.get("properties")) and random.random() < 0.6:
        name = random.choice(sorted(fields))
        return random.choice(
            [
                {"required": [name]},
                {"not": {"required": [name]}},
                {"properties": {name: generate_branch(random, fields[name], depth)}},
            ]
        )
    if node["type"] == "array" and random.random() < 0.6:
        return {"items": generate_branch(random, node["items"], depth)}
    limits = {
        key: values
        for key, values in KEYWORDS_BY_TYPE[node["type"]].items()
        if key.startswith(("min", "max", "pattern"))
    }
    if not limits or random.random() < 0.2:
        return generate_enum(random, node)
    key, values = random.choice(list(limits.items()))
    return {key: random.choice(values)}


def generate_junctor(random, node, depth=0):
    keyword = random.choice(JUNCTORS)
    branches = [generate_branch(random, node, depth) for _ in range(2)]
    return {keyword: branches[0] if keyword == "not" else branches}


def generate_enum(random, node):
    return {"enum": [generate_value(random, node) for _ in range(3)]}


def generate_comparison(random, node):
    """Return a rule that compares whole values, or counts the fields of an object."""
    rules = ["self == oldSelf"]
    if node["type"] == "array":
        rules += ["self.all(x, self.exists_one(y, x == y))", "self.all(x, x == self[0])"]
    elif len(names := sorted(node.get("properties", ()))) > 1:
        first, second = (f"self.{name}" for name in names[:2])
        guard = f"!has({first}) || !has({second})"
        rules += [f"{guard} || dyn({first}) {operator} dyn({second})" for operator in ("==", "!=")]
        rules.append(f"size(dyn(self)) <= {random.choice(SIZES)}")
    return {"x-kubernetes-validations": [{"rule": random.choice(rules)}]}


def mutate_schema(random, node):
    """Set, change or remove one keyword or field."""
    type_name, fields = node["type"], node.get("properties")
    choices = {key: random.choice(values) for key, values in KEYWORDS_BY_TYPE[type_name].items()}
    choices |= {"nullable": True, "default": generate_value(random, node)}
    choices |= generate_junctor(random, node)
    if type_name in VALUES_BY_TYPE:
        choices |= {
            "enum": random.sample(VALUES_BY_TYPE[type_name], random.randint(1, len(VALUES_BY_TYPE[type_name]))),
            "type": random.choice(list(VALUES_BY_TYPE)),
        }
    if fields:
        choices["required"] = random.sample(sorted(fields), 1)
        choices["properties"] = fields | {
            random.choice([*sorted(set(FIELD_NAMES) - set(fields)), "a"]): generate_schema(random, 2)
        }
    if random.random() < 0.35:
        node["x-kubernetes-validations"] = [{"rule": generate_condition(random, node)}]
    elif (key := random.choice(list(choices))) in node and key not in ("type", "properties") and random.random() < 0.5:
        del node[key]
    else:
        node[key] = choices[key]


def generate_upgrade(random):
    old = generate_schema(random)
    new = deepcopy(old)
    for _ in range(random.choice([1, 1, 2])):
        mutate_schema(random, random.choice(list(walk_schema(new)))[0])
    return old, new


def generate_relaxation(random):
    """Return an upgrade that adds a default or `nullable` below an unchanged junctor, enum, rule or list type."""
    leaf = {"type": "integer", "enum": [0, 1]}
    old = {"type": "object", "properties": {name: leaf.copy() for name in "ab"}}
    for _ in range(random.choice([0, 1, 1, 2])):
        if random.random() < 0.2 and old["type"] == "object":
            old["default"] = {}
        old = random.choice(
            [
                {"type": "object", "properties": {name: deepcopy(old) for name in "ab"}},
                {"type": "object", "additionalProperties": old},
                {"type": "array", "items": old, "maxItems": 3, X_LIST_TYPE: "atomic"},
            ]
        )
    nodes = [node for node, _ in walk_schema(old) if node["type"] != "integer"]
    for node in random.choices(nodes, k=random.choice([1, 1, 2])):
        constraints = [
            generate_junctor,
            generate_junctor,
            generate_comparison,
            generate_enum,
            generate_collection_limit,
        ]
        node |= random.choice(constraints)(random, node)
    new = deepcopy(old)
    target = random.choice([node for node, _ in walk_schema(new) if "properties" in node])
    name = random.choice("abccc")
    if name in target["properties"]:
        target["properties"][name]["nullable"] = True
    elif "default" in target and random.random() < 0.5:
        target["properties"][name], target["default"] = leaf, {name: 1}
    else:
        target["properties"][name] = leaf | {"default": 1}
    if random.random() < 0.2:  # A second change must not mask the first.
        node = random.choice(list(walk_schema(new)))[0]
        node.pop(random.choice(JUNCTORS), None)
    return old, new


def generate_collection_limit(random, node):
    """Return a limit on the field count of an object, or a uniqueness constraint for a list."""
    if node["type"] == "object":
        return {"maxProperties": random.choice(SIZES)}
    items = node["items"]
    if items.get("properties", {}).get("a", {}).get("type") == "integer" and random.random() < 0.5:
        return {X_LIST_TYPE: "map", X_LIST_MAP_KEYS: ["a"], "items": items | {"required": ["a"]}}
    return {X_LIST_TYPE: "set", "items": items | ({X_MAP_TYPE: "atomic"} if items["type"] == "object" else {})}


def is_rejected(snapshot):
    return snapshot.diagnostics or any(
        check_crd_rules(served_version.crd)
        for served_version in snapshot.list_served_versions()
        if has_default(served_version)
    )


def has_default(served_version):
    return b'"default":' in served_version.version.schema.to_json_bytes()


def check_upgrades(seed, upgrade_count, upgrade_generator=generate_upgrade):
    """Check `upgrade_count` upgrades. Return the change counts by (level, code) and the checked object count."""
    random, counts = Random(seed), Counter()
    for _ in range(upgrade_count):
        old, new = upgrade_generator(random)
        snapshots = [build_catalog(build_crd_with_field(schema)).get_snapshot() for schema in (old, new)]
        # Skip CRDs that the API server would reject, e.g. for an invalid default.
        if any(map(is_rejected, snapshots)):
            continue
        old_validator, new_validator = (
            KindRegistry.from_snapshot(snapshot).find_validator("example.com/v1", "Widget") for snapshot in snapshots
        )
        assert compare_snapshots(snapshots[0], build_catalog(build_crd_with_field(deepcopy(old))).get_snapshot()) == []
        changes = compare_snapshots(*snapshots)
        for change in changes:
            counts[change.level, change.code] += 1
            if change.example:
                old_result, new_result = old_validator.admit(change.example), new_validator.admit(change.example)
                assert not old_result.errors, (old, change)
                assert new_result.errors or new_result.stored_object != old_result.stored_object, (new, change)
        if any(change.level != "safe" for change in changes):
            continue
        for _ in range(30):
            manifest = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}
            manifest["spec"] = {"x": generate_value(random, old)}
            old_result = old_validator.admit(manifest)
            if old_result.problems:
                continue
            stored_object = old_result.stored_object
            # The manifest differs from the stored object by pruned nulls and applied defaults.
            assert not new_validator.admit(manifest).errors, (old, new, manifest, changes)
            if not old_validator.admit(manifest, stored_object).errors:
                assert not new_validator.admit(manifest, stored_object).errors, (old, new, manifest, changes)
            new_result = new_validator.admit(stored_object)
            assert not new_result.errors, (old, new, stored_object, changes)
            # Only the defaults of new fields may appear.
            pruned = prune_unknown_fields(new_result.stored_object["spec"], {"properties": {"x": old}})
            assert pruned.value == stored_object["spec"], (old, new, stored_object)
            counts["objects"] += bool(changes)
    return counts


@pytest.mark.parametrize("seed", range(2))
def test_safe_change_keeps_valid_objects_valid_and_unchanged(seed):
    counts = check_upgrades(seed, 300)
    assert counts["objects"] > 300
    assert all(
        counts[level, code]
        for level in ("safe", "breaking")
        for code in ("rule-added", "junctor-changed", "limit-tightened")
    )


def test_safe_relaxation_satisfies_ancestor_constraints():
    counts = check_upgrades(0, 200, generate_relaxation)
    assert counts["objects"] > 300
    assert all(counts[level, code] for level in ("safe", "breaking") for code in ("field-added", "nullable-changed"))
