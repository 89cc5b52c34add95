"""Compares how two CRDs store objects: the storage version, the conversion, and the fields that storage drops."""

from collections.abc import Iterator

from msgspec.structs import replace

from aggregator.core.data import EACH_VALUE, FieldPath
from aggregator.diffing.model import Change, build_change, format_schema_path
from aggregator.diffing.normalization import build_root_pair
from aggregator.diffing.schemas.pairs import SchemaDifference, describe_change, format_truncated_list, get_allowed_types
from aggregator.diffing.schemas.walk import iter_differences
from aggregator.diffing.versions import build_schema_change
from aggregator.kube.crd.model import Crd, ServedVersion
from aggregator.kube.crd.spec import Version, Webhook


def compare_storage(old: Crd, new: Crd) -> Iterator[Change]:
    """Yield the changes to the storage version and the conversion, and the fields that are newly dropped."""
    if _get_storage_settings(old) == _get_storage_settings(new):
        return
    if old.storage_version.name != new.storage_version.name:
        yield _compare_storage_version(old, new)
    yield from _compare_conversion(old, new)
    if not _has_webhook(old) and not _has_webhook(new):
        yield from _find_unstored_fields(old, new)


def _get_storage_settings(crd: Crd) -> tuple[object, ...]:
    return crd.versions, crd.conversion, crd.preserve_unknown_fields


def _compare_storage_version(old: Crd, new: Crd) -> Change:
    old_name = old.storage_version.name
    message = describe_change("the storage version", old_name, new.storage_version.name)
    effects = []
    if not _has_webhook(new) and (previous := _get_version(new, old_name)):
        effects = _describe_conversion_effects(new, previous, new.storage_version)
    if effects:
        message += f" and no webhook converts, so objects written as {old_name} {', and '.join(effects)}"
    return build_change(new, None, "breaking" if effects else "safe", "storage-changed", message, "versions")


def _compare_conversion(old: Crd, new: Crd) -> Iterator[Change]:
    old_strategy, new_strategy = (crd.conversion.strategy or "None" for crd in (old, new))
    if old_strategy != new_strategy:
        message = describe_change("the conversion", old_strategy, new_strategy)
    elif _get_endpoint(old.conversion.webhook) != _get_endpoint(new.conversion.webhook):
        message = "the conversion webhook has another address"
    else:
        return
    if not _has_webhook(new) and (effect := next(_describe_unconverted_versions(old, new), None)):
        yield build_change(new, None, "breaking", "conversion-changed", f"{message}, so {effect}", "conversion")
    else:
        has_conversions = len(new.versions) > 1
        yield build_change(
            new, None, "risky" if has_conversions else "safe", "conversion-changed", message, "conversion"
        )


def _describe_unconverted_versions(old: Crd, new: Crd) -> Iterator[str]:
    """Describe what happens to the objects that `new` converts, in either direction, by changing only apiVersion."""
    stored_names = {old.storage_version.name, new.storage_version.name, *old.stored_versions}
    stored_versions = [version for version in new.versions if version.name in stored_names]
    served_versions = [version for version in new.versions if version.served]
    writes = [(version, new.storage_version, "stored") for version in served_versions]
    reads = [(stored, served, "read") for stored in stored_versions for served in served_versions]
    for source, target, operation in (*writes, *reads):
        if effects := _describe_conversion_effects(new, source, target):
            yield f"{source.name} objects that are {operation} as {target.name} {', and '.join(effects)}"


def _find_unstored_fields(old: Crd, new: Crd) -> Iterator[Change]:
    """Yield each field that a served version accepts and the storage version drops, unless `old` dropped it too."""
    storage = new.storage_version
    for version in new.versions:
        # `storage-changed` covers the previous storage version.
        if not version.served or version.name in (storage.name, old.storage_version.name):
            continue
        if not (losses := _find_losses(new, version, storage)):
            continue
        old_version = _get_version(old, version.name)
        old_losses = _find_losses(old, old_version, old.storage_version) if old_version and old_version.served else []
        old_paths = {_get_lost_path(loss) for loss in old_losses}
        for loss in losses:
            path = _get_lost_path(loss)
            if old_paths.isdisjoint(path[:length] for length in range(len(path) + 1)):
                subject = "is" if loss.code == "field-removed" else "has keys that are"
                message = f"{subject} dropped by the storage version {storage.name}, and no webhook converts"
                difference = SchemaDifference(loss.schema_pair, "breaking", "field-not-stored", message)
                yield build_schema_change(difference, ServedVersion(new, version))


def _describe_conversion_effects(crd: Crd, source: Version, target: Version) -> list[str]:
    """Describe what the schema of `target` does to an object of `source` that no webhook converts."""
    unsafe = _find_unsafe_differences(crd, source, target)
    differences_by_effect = {
        "lose data in": list(filter(_is_loss, unsafe)),
        "get a default in": [
            difference
            for difference in unsafe
            if difference.code == "default-changed" and "default" not in difference.schema_pair.old
        ],
        "have the wrong type in": [
            difference for difference in unsafe if (difference.code, difference.level) == ("type-changed", "breaking")
        ],
    }
    return [f"{effect} {_format_paths(matches)}" for effect, matches in differences_by_effect.items() if matches]


def _format_paths(differences: list[SchemaDifference]) -> str:
    paths = [format_schema_path(difference.schema_pair.path) or "the root" for difference in differences]
    return format_truncated_list(paths)


def _find_losses(crd: Crd, source: Version, target: Version) -> list[SchemaDifference]:
    """Return the differences for which `target` prunes part of an object of `source`."""
    return list(filter(_is_loss, _find_unsafe_differences(crd, source, target)))


def _is_loss(difference: SchemaDifference) -> bool:
    """Return whether fields are pruned. A schema of another type prunes all the fields of an object."""
    if difference.code == "type-changed":
        return "object" in get_allowed_types(difference.schema_pair.old) - get_allowed_types(difference.schema_pair.new)
    return difference.code in ("field-removed", "unknown-fields-dropped")


def _get_lost_path(loss: SchemaDifference) -> FieldPath:
    return (*loss.schema_pair.path, EACH_VALUE) if loss.code == "unknown-fields-dropped" else loss.schema_pair.path


def _find_unsafe_differences(crd: Crd, source: Version, target: Version) -> list[SchemaDifference]:
    if source.schema == target.schema or not (source.schema.is_usable and target.schema.is_usable):
        return []
    root = build_root_pair(ServedVersion(crd, source), ServedVersion(crd, target))
    return [difference for difference in iter_differences(root) if difference.level != "safe"]


def _get_version(crd: Crd, name: str) -> Version | None:
    return next((version for version in crd.versions if version.name == name), None)


def _has_webhook(crd: Crd) -> bool:
    return crd.conversion.strategy == "Webhook"


def _get_endpoint(webhook: Webhook) -> object:
    """Return the client configuration without the CA bundle, which a controller injects and files therefore lack."""
    return replace(webhook.client_config, ca_bundle="") if webhook.client_config else None
