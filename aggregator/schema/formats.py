"""The string formats that kube-apiserver validates, with the same leniency.

Mirrors the default format registry (kube-openapi pkg/validation/strfmt/default.go, init).
"""

import re
from collections.abc import Callable
from functools import cache
from string import digits
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from aggregator.schema import name_patterns
from aggregator.schema.regex import matches_pattern
from aggregator.schema.urls import find_request_uri_error


class StringFormat(NamedTuple):
    """The constraints of a string `format`."""

    pattern: str = ""
    """A Go pattern that matches every valid value. JSON Schemas use it, because validators differ on `format`."""
    example: str = ""
    extra_check: Callable[[str], object] | None = None
    """An additional predicate for strings that match `pattern`, where a pattern is not sufficient."""

    def accepts(self, text: str) -> bool:
        """Return whether `text` has this format."""
        return matches_pattern(self.pattern, text) and (self.extra_check is None or bool(self.extra_check(text)))


def get_string_format(name: str) -> StringFormat:
    """Return the format called `name`. An unknown format accepts any string."""
    return _FORMATS.get(name.replace("-", ""), StringFormat())


def is_known_format(name: str) -> bool:
    """Return whether any kube-apiserver version validates the string format `name`."""
    return name == "password" or name.replace("-", "") in _FORMATS


def split_url(text: str) -> SplitResult | None:
    """Split the URL `text` into its components, or return None if Go's net/url rejects it."""
    try:
        url = urlsplit(text)
    except ValueError:
        return None
    # The port follows the userinfo and the bracketed IPv6 address, both of which may contain colons.
    host_and_port = url.netloc.rpartition("@")[2].rpartition("]")[2]
    if ":" in host_and_port and host_and_port.rpartition(":")[2].strip(digits):
        return None
    if re.search(r"^ |[\x00-\x1f\x7f]", text) or " " in url.netloc:
        return None
    return url


_HEX = "[0-9a-fA-F]"
_HEXTET = f"{_HEX}{{1,4}}"
_LEADING_ZEROS = "0*"  # ipv4 and cidr allow leading zeros in each number, and ipv6 does not
_DOT = r"\."
_DATE = (
    "([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    "|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)"
)
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([^tT\\n][0-9]+)?([zZ]|[-+][0-9]{2}:[0-9]{2})"
_DURATION_UNIT = r"(?:[nuµm]?s|[mhdw]|hr|wk)(?![a-zµ])|nano|micro|milli|sec|min|hour|day|week"
_GO_DURATION = r"[-+]?(?:0|(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[nuµμm]?s|[mh]))+)"
_RGB_COMPONENT = r"\s*(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\s*"
_BASE64 = "[A-Za-z0-9+/]"
_HOST_LETTER = r"[^\x00-#%-*,-/:;?@\[-\]_{}\x7f]"
_CARD_PREFIXES = {13: "4", 14: "30[0-5]|3[68]", 15: "3[47]|2131|1800", 16: "4|5[1-5]|6011|65|35"}
"""The issuer prefixes by digit count."""
_ISBN10 = r"([\s-]*[0-9]){9}[\s-]*[0-9X]"
_ISBN13 = r"([\s-]*[0-9]){13}"


def _build_ipv4_pattern(padding: str = "") -> str:
    octet = f"{padding}(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
    return rf"({octet}\.){{3}}{octet}"


def _build_hextets_pattern(max_count: int, padding: str) -> str:
    return f"({padding}{_HEXTET}(:{padding}{_HEXTET}){{0,{max_count - 1}}})?" if max_count else ""


def _build_ipv6_prefix_pattern(padding: str) -> str:
    """Return a pattern for the first 96 bits of an IPv6 address."""
    compressed = (
        f"{_build_hextets_pattern(leading_count, padding)}::({padding}{_HEXTET}:){{{5 - leading_count}}}"
        for leading_count in range(6)
    )
    return f"(({padding}{_HEXTET}:){{6}}|{'|'.join(compressed)})"


def _build_ipv6_pattern(padding: str = "") -> str:
    hextet = padding + _HEXTET
    full_suffix = f"{_build_ipv6_prefix_pattern(padding)}({hextet}:{hextet}|{_build_ipv4_pattern(padding)})"
    return f"({full_suffix}|{_build_hextets_pattern(6, padding)}::{hextet}|{_build_hextets_pattern(7, padding)}::)"


def _build_mac_pattern(width: int, separator: str) -> str:
    """Return a pattern for an address of 6, 8 or 20 bytes, in groups of `width` hexadecimal digits."""
    group = f"{_HEX}{{{width}}}"
    return "|".join(f"({group}{separator}){{{2 * size // width - 1}}}{group}" for size in (6, 8, 20))


def _build_uuid_pattern(version: str = _HEX, variant: str = _HEX) -> str:
    return f"^{_HEX}{{8}}-?{_HEX}{{4}}-?{version}{_HEX}{{3}}-?{variant}{_HEX}{{3}}-?{_HEX}{{12}}$"


def _is_duration(text: str) -> bool:
    """Return whether `text` is a Go duration or contains a number followed by a unit.

    Mirrors upstream (kube-openapi pkg/validation/strfmt/duration.go, ParseDuration).
    """
    return bool(re.fullmatch(_GO_DURATION, text) or re.search(rf"(?i)\d\s*(?:{_DURATION_UNIT})", text, re.ASCII))


def _is_hostname(text: str) -> bool:
    """Return whether `text` is a hostname, which may contain Unicode letters and symbols.

    Without a dot, only the second character may be a hyphen (kube-openapi pkg/validation/strfmt/default.go,
    IsHostname).
    """
    letter = r"[0-9\pL\pS]"
    label = f"{letter}((-|{letter})*{letter})?"
    encoded = text.encode(errors="replace")
    has_valid_length = len(encoded) <= 255 and max(map(len, encoded.split(b"."))) <= 63
    return has_valid_length and matches_pattern(rf"^({letter}-?{letter}*|({label}\.)+\pL{{2,}})$", text)


def _is_uri(text: str) -> bool:
    return find_request_uri_error(text) is None


def _is_email(text: str) -> bool:
    return matches_pattern(_build_email_pattern(), text)


@cache
def _build_email_pattern() -> str:
    """Return a pattern for one RFC 5322 address, as Go's net/mail parses it. Comments may nest four levels deep."""
    whitespace = r"[ \t]*"
    atom = r'[^\x00-\x20\x7f()<>\[\]:;@\\,".]+'
    dot_atom = rf"{atom}(\.{atom})*"
    quoted_character = r'([^\x00-\x08\x0a-\x1f\x7f"\\]|\\[^\x00-\x08\x0a-\x1f\x7f])'
    comment = ""
    for _ in range(4):
        comment = rf"\(([^()\\]|\\(?s:.)|{comment})*\)"
    comments_or_whitespace = rf"([ \t]|{comment})*"
    domain = rf"({dot_atom}|\[({_build_ipv4_pattern()}|{_build_ipv6_pattern()})\])"
    addr_spec = f'{whitespace}({dot_atom}|"{quoted_character}+")@{whitespace}{domain}'
    name = rf'(({atom}|\.|"{quoted_character}*"){comments_or_whitespace})+'
    mailbox = f"({addr_spec}|{whitespace}({name})?<{addr_spec}>)"
    single_member_group = f"{whitespace}{name}:{mailbox}{comments_or_whitespace};"
    return f"^({mailbox}|{single_member_group}){comments_or_whitespace}$"


def _is_card_number(text: str) -> bool:
    """Return whether `text` has a known issuer prefix and a valid Luhn check digit."""
    number = re.sub("[^0-9]", "", text)
    weighted = (int(digit) * (1 + position % 2) for position, digit in enumerate(reversed(number)))
    has_issuer = re.match(_CARD_PREFIXES[len(number)], number)
    return bool(has_issuer) and sum(sum(divmod(value, 10)) for value in weighted) % 10 == 0


def _is_isbn(text: str) -> bool:
    """Return whether `text` has a valid ISBN-10 or ISBN-13 check digit."""
    values = [10 if digit == "X" else int(digit) for digit in re.findall("[0-9X]", text)]
    if len(values) == 10:
        return sum(position * value for position, value in enumerate(values, 1)) % 11 == 0
    return (sum(values[::2]) + 3 * sum(values[1::2])) % 10 == 0


_FORMATS = {
    "bsonobjectid": StringFormat(f"^{_HEX}{{24}}$", "000000000000000000000000"),
    "byte": StringFormat(f"^({_BASE64}{{4}})*({_BASE64}{{2}}==|{_BASE64}{{3}}=|{_BASE64}{{4}})$", "ZXhhbXBsZQ=="),
    "cidr": StringFormat(
        f"^({_build_ipv4_pattern(_LEADING_ZEROS)}/0*(3[0-2]|[12]?[0-9])"
        f"|{_build_ipv6_pattern(_LEADING_ZEROS)}/0*(12[0-8]|1[01][0-9]|[1-9]?[0-9]))$",
        "192.0.2.0/24",
    ),
    "creditcard": StringFormat("^([^0-9]*[0-9]){13,16}[^0-9]*$", "4111111111111111", _is_card_number),
    "date": StringFormat(f"^{_DATE}$", "2030-01-01"),
    "datetime": StringFormat(f"^{_DATE}[tT]{_TIME}([tT].*)?$", "2030-01-01T00:00:00Z"),
    "duration": StringFormat(r"^[-+]?0$|[0-9]\.?\s*([nN][sSaA]|[uUµμ][sS]|[mMsShHdDwW])", "1s", _is_duration),
    "email": StringFormat("[^@]@[^@]", "user@example.com", _is_email),
    "hexcolor": StringFormat(f"^#?({_HEX}{{3}}){{1,2}}$", "#336699"),
    "hostname": StringFormat(
        rf"^{_HOST_LETTER}(-|({_HOST_LETTER}|[-.])*{_HOST_LETTER})?$", "example.com", _is_hostname
    ),
    "ipv4": StringFormat(
        f"^{_build_ipv6_prefix_pattern(_LEADING_ZEROS)}?{_build_ipv4_pattern(_LEADING_ZEROS)}$", "192.0.2.1"
    ),
    "ipv6": StringFormat(f"^{_build_ipv6_pattern()}$", "2001:db8::1"),
    "isbn": StringFormat(rf"^({_ISBN10}|{_ISBN13})[\s-]*$", "0000000000", _is_isbn),
    "isbn10": StringFormat(rf"^{_ISBN10}[\s-]*$", "0000000000", _is_isbn),
    "isbn13": StringFormat(rf"^{_ISBN13}[\s-]*$", "9780000000002", _is_isbn),
    "k8slongname": StringFormat(extra_check=name_patterns.SUBDOMAIN_REGEX.fullmatch),
    "k8sshortname": StringFormat(extra_check=name_patterns.DNS_LABEL_REGEX.fullmatch),
    "mac": StringFormat(
        f"^({_build_mac_pattern(2, ':')}|{_build_mac_pattern(2, '-')}|{_build_mac_pattern(4, _DOT)})$",
        "00:00:5e:00:53:01",
    ),
    "rgbcolor": StringFormat(rf"^rgb\({_RGB_COMPONENT},{_RGB_COMPONENT},{_RGB_COMPONENT}\)$", "rgb(51,102,153)"),
    "ssn": StringFormat("^[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}$", "000-00-0000"),
    "uri": StringFormat(r"^(\*|(/|[A-Za-z][-+.A-Za-z0-9]*:)[^\x00-\x1f\x7f]*)$", "https://example.com", _is_uri),
    "uuid": StringFormat(_build_uuid_pattern(), "00000000-0000-4000-8000-000000000000"),
    "uuid3": StringFormat(_build_uuid_pattern("3"), "00000000-0000-3000-8000-000000000000"),
    "uuid4": StringFormat(_build_uuid_pattern("4", "[89abAB]"), "00000000-0000-4000-8000-000000000000"),
    "uuid5": StringFormat(_build_uuid_pattern("5", "[89abAB]"), "00000000-0000-5000-8000-000000000000"),
}
