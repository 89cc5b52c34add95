from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aggregator.core.status import StatusError
from aggregator.registry.patches import apply_json_patch, apply_merge_patch, apply_strategic_merge_patch

_OBJECTS = st.dictionaries(
    st.sampled_from(["a", "b", "c/~", ""]),
    st.deferred(lambda: st.integers(0, 2) | st.lists(st.integers(0, 2), max_size=2) | _OBJECTS),
    max_size=3,
)


def build_merge_patch(old, new):
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return dict.fromkeys(old) | {key: build_merge_patch(old.get(key), value) for key, value in new.items()}


def build_json_patch(old, new, path=""):
    if not isinstance(old, dict) or not isinstance(new, dict):
        return [{"op": "test", "path": path, "value": old}, {"op": "replace", "path": path, "value": new}]
    operations = []
    for key in old | new:
        child_path = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
        if key in old and key in new:
            operations += build_json_patch(old[key], new[key], child_path)
        else:
            operations.append(
                {"op": "add", "path": child_path, "value": new[key]}
                if key in new
                else {"op": "remove", "path": child_path}
            )
    return operations


@given(_OBJECTS, _OBJECTS)
def test_each_patch_type_transforms_old_into_new(old, new):
    assert apply_merge_patch(deepcopy(old), build_merge_patch(old, new)) == new
    assert apply_strategic_merge_patch(deepcopy(old), build_merge_patch(old, new)) == new
    assert apply_json_patch(deepcopy(old), build_json_patch(old, new)) == new


def test_json_patch_modifies_lists():
    patch = [
        {"op": "add", "path": "/a/-", "value": 3},
        {"op": "add", "path": "/a/0", "value": 0},
        {"op": "move", "from": "/a/1", "path": "/a/3"},
        {"op": "copy", "from": "/a", "path": "/b"},
        {"op": "remove", "path": "/b/0"},
    ]
    assert apply_json_patch({"a": [1, 2]}, patch) == {"a": [0, 2, 3, 1], "b": [2, 3, 1]}


@pytest.mark.parametrize(
    "operation",
    [
        {"op": "remove", "path": "/a/-"},
        {"op": "add", "path": "/a/2", "value": 0},
        {"op": "add", "path": "/a/-1", "value": 0},
        {"op": "replace", "path": "/b", "value": 0},
        {"op": "move", "from": "/a", "path": "/a/0"},
        {"op": "test", "path": "/a/0", "value": True},
        {"op": "add", "path": "/b"},
        {"op": "swap", "path": "/a"},
    ],
)
def test_json_patch_rejects_invalid_operation(operation):
    with pytest.raises(StatusError, match="operation 0"):
        apply_json_patch({"a": [1]}, [operation])


def test_owner_references_merge_by_uid():
    target = {"metadata": {"ownerReferences": [{"uid": "1", "name": "a"}, {"uid": "2", "name": "b"}]}}
    patch = {
        "metadata": {"ownerReferences": [{"uid": "1", "$patch": "delete"}, {"uid": "2", "kind": "K"}, {"uid": "3"}]}
    }
    expected_references = [{"uid": "2", "name": "b", "kind": "K"}, {"uid": "3"}]
    assert apply_strategic_merge_patch(target, patch) == {"metadata": {"ownerReferences": expected_references}}
