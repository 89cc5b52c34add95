"""Named formats, such as `format.dns1123Label()`, with kube-apiserver's messages."""

from functools import partial

from aggregator.cel.library.values import FunctionTable, OpaqueValue
from aggregator.cel.signatures import FORMAT_NAMES
from aggregator.schema import name_formats
from aggregator.schema.formats import get_string_format
from aggregator.schema.urls import find_request_uri_error

_FORMAT_KIND = "kubernetes.NamedFormat"
_NAME_VALIDATORS = {
    "dns1123Label": name_formats.check_dns_label,
    "dns1123Subdomain": name_formats.check_dns_subdomain,
    "dns1035Label": name_formats.check_dns_1035_label,
    "labelValue": name_formats.check_label_value,
    "qualifiedName": name_formats.check_qualified_name,
}
_SCHEMA_FORMAT_ERRORS = {
    "uuid": "does not match the UUID format",
    "byte": "invalid base64",
    "date": "invalid date",
    "datetime": "invalid datetime",
}


def _validate_format(name: str, text: str) -> list[str]:
    if name in _SCHEMA_FORMAT_ERRORS:
        return [] if get_string_format(name).accepts(text) else [_SCHEMA_FORMAT_ERRORS[name]]
    if name == "uri":
        return [error] if (error := find_request_uri_error(text)) else []
    if name.endswith("Prefix"):
        return name_formats.check_name_prefix(_NAME_VALIDATORS[name.removesuffix("Prefix")], text)
    return _NAME_VALIDATORS[name](text)


FUNCTIONS: FunctionTable = {
    **{f"format.{name}": partial(OpaqueValue, _FORMAT_KIND, name) for name in FORMAT_NAMES},
    "string.format.named": lambda name: [OpaqueValue(_FORMAT_KIND, name)] if name in FORMAT_NAMES else [],
    f"{_FORMAT_KIND}.validate": lambda named_format, text: (
        [errors] if (errors := _validate_format(named_format.value, text)) else []
    ),
}
