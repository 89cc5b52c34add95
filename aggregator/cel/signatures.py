"""The overloads of the functions that rules can call on Kubernetes 1.34."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from aggregator.cel.types import CelType

FORMAT_NAMES = (
    "dns1123Label",
    "dns1123Subdomain",
    "dns1035Label",
    "qualifiedName",
    "labelValue",
    "dns1123LabelPrefix",
    "dns1123SubdomainPrefix",
    "dns1035LabelPrefix",
    "uri",
    "uuid",
    "byte",
    "date",
    "datetime",
)
_KINDS_BY_ALIAS = {
    "optional": "optional_type",
    "url": "kubernetes.URL",
    "quantity": "kubernetes.Quantity",
    "semver": "kubernetes.Semver",
    "format": "kubernetes.NamedFormat",
    "ip": "net.IP",
    "cidr": "net.CIDR",
}
_NUMERIC_KINDS = ("int", "uint", "double")
_ORDERED_KINDS = (*_NUMERIC_KINDS, "bool", "duration", "timestamp", "string", "bytes")
_ORDERING_OVERLOAD_NAMES = {"_<_": "less", "_<=_": "less_equals", "_>_": "greater", "_>=_": "greater_equals"}
_CONVERSION_SOURCE_KINDS = {
    "int": "int uint double string timestamp duration",
    "uint": "uint int double string",
    "double": "double int uint string",
    "bool": "bool string",
    "bytes": "bytes string",
    "string": "string bool int uint double bytes timestamp duration ip cidr",
    "timestamp": "timestamp int string",
    "duration": "duration string",
}

# Each line has a function, its parameters, its result and, where costs depend on it, upstream's overload ID.
# A method starts with a dot, and its first parameter is its target. A and B are type variables.
_SIGNATURE_TABLE = """
_?_:_ bool A A -> A conditional
_&&_ bool bool -> bool logical_and
_||_ bool bool -> bool logical_or
!_ bool -> bool logical_not
@not_strictly_false bool -> bool not_strictly_false
_==_ A A -> bool equals
_!=_ A A -> bool not_equals
-_ int -> int
-_ double -> double
_+_ string string -> string add_string
_+_ bytes bytes -> bytes add_bytes
_+_ list(A) list(A) -> list(A) add_list
_+_ duration duration -> duration
_+_ duration timestamp -> timestamp
_+_ timestamp duration -> timestamp
_-_ duration duration -> duration
_-_ timestamp duration -> timestamp
_-_ timestamp timestamp -> duration
_%_ int int -> int
_%_ uint uint -> uint
_[_] list(A) int -> A index_list
_[_] map(A,B) A -> B index_map
_[_] optional(list(A)) int -> optional(A) optional_list_index_int
_[_] optional(map(A,B)) A -> optional(B) optional_map_index_value
_[?_] list(A) int -> optional(A) list_optindex_optional_int
_[?_] map(A,B) A -> optional(B) map_optindex_optional_value
_[?_] optional(list(A)) int -> optional(A) optional_list_optindex_optional_int
_[?_] optional(map(A,B)) A -> optional(B) optional_map_optindex_optional_value
@in A list(A) -> bool in_list
@in A map(A,B) -> bool in_map
dyn A -> dyn to_dyn
type A -> type(A) type
matches string string -> bool matches
.matches string string -> bool matches_string
.contains string string -> bool contains_string
.startsWith string string -> bool starts_with_string
.endsWith string string -> bool ends_with_string
cel.@mapInsert map(A,B) A B -> map(A,B)
cel.@mapInsert map(A,B) map(A,B) -> map(A,B)
optional.of A -> optional(A)
optional.ofNonZeroValue A -> optional(A)
optional.none -> optional(A)
optional.unwrap list(optional(A)) -> list(A)
.unwrapOpt list(optional(A)) -> list(A)
.value optional(A) -> A
.hasValue optional(A) -> bool
.or optional(A) optional(A) -> optional(A)
.orValue optional(A) A -> A
.first list(A) -> optional(A)
.last list(A) -> optional(A)
.charAt string int -> string
.indexOf string string -> int
.indexOf string string int -> int
.lastIndexOf string string -> int
.lastIndexOf string string int -> int
.lowerAscii string -> string
.upperAscii string -> string
.trim string -> string
.replace string string string -> string
.replace string string string int -> string
.split string string -> list(string)
.split string string int -> list(string)
.substring string int -> string
.substring string int int -> string
.join list(string) -> string
.join list(string) string -> string
.format string list(dyn) -> string string_format
strings.quote string -> string strings_quote
.find string string -> string
.findAll string string -> list(string)
.findAll string string int -> list(string)
.indexOf list(A) A -> int
.lastIndexOf list(A) A -> int
sets.contains list(A) list(A) -> bool list_sets_contains_list
sets.equivalent list(A) list(A) -> bool list_sets_equivalent_list
sets.intersects list(A) list(A) -> bool list_sets_intersects_list
url string -> url
isURL string -> bool
.getScheme url -> string
.getHost url -> string
.getHostname url -> string
.getPort url -> string
.getEscapedPath url -> string
.getQuery url -> map(string,list(string))
quantity string -> quantity
isQuantity string -> bool
sign quantity -> int
.isInteger quantity -> bool
.asInteger quantity -> int
.asApproximateFloat quantity -> double
.add quantity quantity -> quantity
.add quantity int -> quantity
.sub quantity quantity -> quantity
.sub quantity int -> quantity
ip string -> ip string_to_ip
isIP string -> bool
ip.isCanonical string -> bool
.family ip -> int
.isUnspecified ip -> bool
.isLoopback ip -> bool
.isLinkLocalMulticast ip -> bool
.isLinkLocalUnicast ip -> bool
.isGlobalUnicast ip -> bool
cidr string -> cidr
isCIDR string -> bool
.containsIP cidr ip -> bool cidr_contains_ip_ip
.containsIP cidr string -> bool cidr_contains_ip_string
.containsCIDR cidr cidr -> bool cidr_contains_cidr
.containsCIDR cidr string -> bool cidr_contains_cidr_string
.ip cidr -> ip cidr_ip
.masked cidr -> cidr
.prefixLength cidr -> int
format.named string -> optional(format)
.validate format string -> optional(list(string))
semver string -> semver
semver string bool -> semver
isSemver string -> bool
isSemver string bool -> bool
.major semver -> int
.minor semver -> int
.patch semver -> int
"""
_SIGNATURE_TABLE_1_34 = """
.slice list(A) int int -> list(A) list_slice
.flatten list(list(A)) -> list(A) list_flatten
.flatten list(dyn) int -> list(dyn) list_flatten_int
.reverse list(A) -> list(A) list_reverse
.distinct list(A) -> list(A) list_distinct
lists.range int -> list(int) lists_range
"""


class Signature(NamedTuple):
    """One overload of a function."""

    overload_id: str
    is_method: bool
    parameter_types: tuple[CelType, ...]
    result_type: CelType


@cache
def get_signatures(*, is_stored_rule: bool) -> dict[str, list[Signature]]:
    """Return the overloads by function name.

    A stored rule can call all functions, and a new rule only those of the previous Kubernetes minor version (apiserver
    pkg/cel/environment/base.go, DefaultCompatibilityVersion).
    """
    lines = [*_SIGNATURE_TABLE.split("\n"), *_generate_signature_lines()]
    if is_stored_rule:
        lines += _SIGNATURE_TABLE_1_34.split("\n")
        for kind in _ORDERED_KINDS:
            lines.append(f".sort list({kind}) -> list({kind})")
            lines.append(f".@sortByAssociatedKeys list(A) list({kind}) -> list(A)")
    functions: dict[str, list[Signature]] = {}
    for line in filter(None, lines):
        (declared_name, *parameters), (result, *overload_id) = (side.split() for side in line.split(" -> "))
        function = declared_name.removeprefix(".")
        signature = Signature(
            "_".join(overload_id or (function, *parameters)),
            declared_name != function,
            tuple(map(_parse_type, parameters)),
            _parse_type(result),
        )
        functions.setdefault(function, []).append(signature)
    return functions


def _generate_signature_lines() -> Iterator[str]:
    for kind in _NUMERIC_KINDS:
        yield from (f"_{operator}_ {kind} {kind} -> {kind}" for operator in "+-*/")
    for operator, name in _ORDERING_OVERLOAD_NAMES.items():
        yield from (f"{operator} {kind} {kind} -> bool {name}_{kind}" for kind in _ORDERED_KINDS)
        yield from (
            f"{operator} {left} {right} -> bool" for left in _NUMERIC_KINDS for right in _NUMERIC_KINDS if left != right
        )
    for result, sources in _CONVERSION_SOURCE_KINDS.items():
        yield from (f"{result} {source} -> {result} {source}_to_{result}" for source in sources.split())
    for kind in ("string", "bytes", "list(A)", "map(A,B)"):
        yield from (f"size {kind} -> int", f".size {kind} -> int")
    for component in ("Hours", "Minutes", "Seconds", "Milliseconds"):
        yield from (f".get{component} {operands} -> int" for operands in ("timestamp", "timestamp string", "duration"))
    for component in ("FullYear", "Month", "DayOfYear", "DayOfMonth", "Date", "DayOfWeek"):
        yield from (f".get{component} {operands} -> int" for operands in ("timestamp", "timestamp string"))
    for kind in _ORDERED_KINDS:
        yield from (f".isSorted list({kind}) -> bool", f".min list({kind}) -> {kind}", f".max list({kind}) -> {kind}")
    yield from (f".sum list({kind}) -> {kind}" for kind in (*_NUMERIC_KINDS, "duration"))
    for kind in ("quantity", "semver"):
        yield from (f".is{order}Than {kind} {kind} -> bool" for order in ("Less", "Greater"))
        yield f".compareTo {kind} {kind} -> int"
    yield from (f"format.{name} -> format" for name in FORMAT_NAMES)


@cache
def _parse_type(text: str) -> CelType:
    if text in ("A", "B"):
        return CelType("variable", name=text)
    kind, *parameters = re.findall(r"^\w+|\w+(?:\(.*\)(?=\)$))?", text)
    return CelType(_KINDS_BY_ALIAS.get(kind, kind), tuple(map(_parse_type, parameters)))
