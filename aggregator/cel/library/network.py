"""IP addresses and CIDR ranges, parsed as by Go's net/netip.

Mirrors apiserver pkg/cel/library/ip.go, parseIPAddr, and pkg/cel/library/cidr.go, parseCIDR.
"""

import re
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from aggregator.cel.library.values import EvaluationError, FunctionTable, OpaqueValue, build_parse_predicate
from aggregator.schema.go_strings import quote_go_string

_CIDR_ERROR = "network address parse error during conversion from string: "
_MULTICAST_SCOPE_MASK = 0xFF0F
_LINK_LOCAL_MULTICAST = 0xFF02


def _find_ipv4_error(text: str) -> str | None:
    field, dot_count = "", 0
    for index, character in enumerate(text):
        location = f" (at {quote_go_string(text[index:])})" if character not in "0123456789" else ""
        if not location:
            if field == "0":
                return "IPv4 field has octet with leading zero"
            field += character
            if int(field) > 255:
                return "IPv4 field has value >255"
        elif character != ".":
            return f"unexpected character{location}"
        elif not field or index == len(text) - 1:
            return f"IPv4 field must have at least one digit{location}"
        elif dot_count == 3:
            return "IPv4 address too long"
        else:
            field, dot_count = "", dot_count + 1
    return "IPv4 address too short" if dot_count < 3 else None


def _describe_ipv6_error(text: str) -> str:
    """Return Go's error message for `text`, which is not a valid IPv6 address."""
    remainder, percent, zone = text.partition("%")
    if percent and not zone:
        return "zone must be a non-empty string"
    has_double_colon, remainder = remainder.startswith("::"), remainder.removeprefix("::")
    for group_index in range(8):
        after_group = remainder.lstrip("0123456789abcdefABCDEF")
        if len(remainder) - len(after_group) > 4:
            return f"each group must have 4 or less digits (at {quote_go_string(remainder)})"
        if after_group == remainder:
            return f"each colon-separated field must have at least one digit (at {quote_go_string(remainder)})"
        if after_group.startswith("."):
            position_error = (
                "embedded IPv4 address must replace the final 2 fields of the address "
                f"(at {quote_go_string(remainder)})"
            )
            return ((has_double_colon or group_index == 6) and _find_ipv4_error(remainder)) or position_error
        if not after_group:
            return (
                "the :: must expand to at least one field of zeros" if has_double_colon else "address string too short"
            )
        if not after_group.startswith(":"):
            return f"unexpected character, want colon (at {quote_go_string(after_group)})"
        if after_group == ":":
            return 'colon must be followed by more characters (at ":")'
        if has_double_colon and after_group.startswith("::"):
            return f"multiple :: in address (at {quote_go_string(after_group[1:])})"
        has_double_colon, remainder = (
            has_double_colon or after_group.startswith("::"),
            after_group[1:].removeprefix(":"),
        )
    return f"trailing garbage after address (at {quote_go_string(remainder)})"


def _parse_address(text: str, error_prefix: str) -> IPv4Address | IPv6Address:
    try:
        return ip_address(text)
    except ValueError:
        first_separator = re.sub("[^.:%]", "", text)[:1]
        errors_by_separator = {"%": "missing IPv6 address", "": "unable to parse IP"}
        message = errors_by_separator.get(first_separator) or (
            _find_ipv4_error(text) if first_separator == "." else _describe_ipv6_error(text)
        )
        raise EvaluationError(f"{error_prefix}ParseAddr({quote_go_string(text)}): {message}") from None


def _parse_ip(text: str) -> OpaqueValue:
    address = _parse_address(text, f"IP Address {quote_go_string(text)} parse error during conversion from string: ")
    if "%" in text:
        raise EvaluationError(f"IP address {quote_go_string(text)} with zone value is not allowed")
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        raise EvaluationError(f"IPv4-mapped IPv6 address {quote_go_string(text)} is not allowed")
    return OpaqueValue("net.IP", str(address))


def _parse_cidr(text: str) -> OpaqueValue:
    error_prefix = f"{_CIDR_ERROR * 2}netip.ParsePrefix({quote_go_string(text)}): "  # upstream wraps its error twice
    address_text, slash, prefix_length = text.rpartition("/")
    if not slash:
        raise EvaluationError(f"{error_prefix}no '/'")
    address = _parse_address(address_text, error_prefix)
    if "%" in address_text:
        raise EvaluationError(f"{error_prefix}IPv6 zones cannot be present in a prefix")
    if not re.fullmatch("0|[1-9][0-9]{0,17}", prefix_length):
        raise EvaluationError(f"{error_prefix}bad bits after slash: {quote_go_string(prefix_length)}")
    if int(prefix_length) > address.max_prefixlen:
        raise EvaluationError(f"{error_prefix}prefix length out of range")
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        raise EvaluationError(f"{_CIDR_ERROR}IPv4-mapped IPv6 address {quote_go_string(text)} is not allowed")
    return OpaqueValue("net.CIDR", f"{address}/{prefix_length}")


def _to_network(cidr: OpaqueValue | str) -> IPv4Network | IPv6Network:
    return ip_network((_parse_cidr(cidr) if isinstance(cidr, str) else cidr).value, strict=False)


def _contains_ip(cidr: OpaqueValue, ip: OpaqueValue | str) -> bool:
    if isinstance(ip, str) and not build_parse_predicate(_parse_ip)(ip):
        raise EvaluationError("no such overload")  # upstream's cidrContainsIPString discards the parse error
    return ip_address(ip if isinstance(ip, str) else ip.value) in _to_network(cidr)


def _contains_cidr(cidr: OpaqueValue, other: OpaqueValue | str) -> bool:
    outer, inner = _to_network(cidr), _to_network(other)
    return inner.network_address in outer and outer.prefixlen <= inner.prefixlen


def _is_link_local_multicast(ip: OpaqueValue) -> bool:
    address = ip_address(ip.value)
    if address.version == 4:
        return address in ip_network("224.0.0.0/24")
    return (int(address) >> 112) & _MULTICAST_SCOPE_MASK == _LINK_LOCAL_MULTICAST


def _is_global_unicast(ip: OpaqueValue) -> bool:
    address = ip_address(ip.value)
    is_special = address.is_unspecified or address.is_loopback or address.is_multicast or address.is_link_local
    return not is_special and ip.value != "255.255.255.255"


FUNCTIONS: FunctionTable = {
    "string.ip": _parse_ip,
    "string.isIP": build_parse_predicate(_parse_ip),
    "string.ip.isCanonical": lambda text: _parse_ip(text).value == text,
    "net.IP.string": lambda ip: ip.value,
    "net.IP.family": lambda ip: ip_address(ip.value).version,
    "net.IP.isUnspecified": lambda ip: ip_address(ip.value).is_unspecified,
    "net.IP.isLoopback": lambda ip: ip_address(ip.value).is_loopback,
    "net.IP.isLinkLocalUnicast": lambda ip: ip_address(ip.value).is_link_local,
    "net.IP.isLinkLocalMulticast": _is_link_local_multicast,
    "net.IP.isGlobalUnicast": _is_global_unicast,
    "string.cidr": _parse_cidr,
    "string.isCIDR": build_parse_predicate(_parse_cidr),
    "net.CIDR.string": lambda cidr: cidr.value,
    "net.CIDR.containsIP": _contains_ip,
    "net.CIDR.containsCIDR": _contains_cidr,
    "net.CIDR.ip": lambda cidr: OpaqueValue("net.IP", cidr.value.partition("/")[0]),
    "net.CIDR.masked": lambda cidr: OpaqueValue("net.CIDR", str(_to_network(cidr))),
    "net.CIDR.prefixLength": lambda cidr: _to_network(cidr).prefixlen,
}
