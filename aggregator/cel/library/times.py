"""Durations and timestamps, with nanosecond precision and Go's notation."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import partial
from zoneinfo import ZoneInfo

from aggregator.cel.library.values import EvaluationError, FunctionTable, Instant, OpaqueValue, check_int64
from aggregator.schema.go_numbers import INT64_RANGE
from aggregator.schema.go_strings import quote_go_string

NANOSECONDS_PER_SECOND = 10**9
_NANOSECONDS_PER_HOUR = 3600 * NANOSECONDS_PER_SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CYCLE_YEARS = 400
_CYCLE_DURATION = timedelta(days=146_097)
"""The period of the Gregorian calendar. Times near the year 0 or 10000 are shifted by it into `datetime`'s range."""
_TIMESTAMP_SECONDS_RANGE = range(-62135596800, 253402300800)
_NANOSECONDS_BY_UNIT = {
    "ns": 1,
    "us": 1000,
    "µs": 1000,
    "μs": 1000,
    "ms": 10**6,
    "s": NANOSECONDS_PER_SECOND,
    "m": 60 * NANOSECONDS_PER_SECOND,
    "h": _NANOSECONDS_PER_HOUR,
}
_DURATION_TERM_REGEX = re.compile(rf"(?=\.?[0-9])0*([0-9]{{0,19}})(?:\.([0-9]*))?({'|'.join(_NANOSECONDS_BY_UNIT)})")
_SCHEMA_DURATION_UNITS = (
    (("ns",), "nano", 1),
    (("us", "µs"), "micro", 1000),
    (("ms",), "milli", 10**6),
    (("s",), "sec", NANOSECONDS_PER_SECOND),
    (("m",), "min", 60 * NANOSECONDS_PER_SECOND),
    (("h", "hr"), "hour", _NANOSECONDS_PER_HOUR),
    (("d",), "day", 24 * _NANOSECONDS_PER_HOUR),
    (("w", "wk"), "week", 7 * 24 * _NANOSECONDS_PER_HOUR),
)
_RFC_3339_REGEX = re.compile(r"(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,](\d+))?(Z|[-+]\d\d:\d\d)", re.ASCII)
_COMPONENT_GETTERS: dict[str, Callable[[datetime], int]] = {
    "Month": lambda time: time.month - 1,
    "DayOfYear": lambda time: time.timetuple().tm_yday - 1,
    "DayOfMonth": lambda time: time.day - 1,
    "Date": lambda time: time.day,
    "DayOfWeek": lambda time: time.isoweekday() % 7,
    "Hours": lambda time: time.hour,
    "Minutes": lambda time: time.minute,
    "Seconds": lambda time: time.second,
    "Milliseconds": lambda time: time.microsecond // 1000,
}


type TimeLayout = tuple[tuple[str, str], ...]
"""The elements of a Go time layout, each as (Go's notation, regular expression)."""

_TWO_DIGITS = "[0-9]{2}"
DATE_LAYOUT: TimeLayout = (("2006", "[0-9]{4}"), ("-", "-"), ("01", _TWO_DIGITS), ("-", "-"), ("02", _TWO_DIGITS))
LOCAL_TIME_LAYOUT: TimeLayout = (
    *DATE_LAYOUT,
    ("T", "T"),
    ("15", "[0-9]{1,2}"),
    (":", ":"),
    ("04", _TWO_DIGITS),
    (":", ":"),
    ("05", "[0-9]{2}(?:[.,][0-9]+)?"),
)
_COMPONENT_RANGES = {
    "01": ("month", range(1, 13)),
    "15": ("hour", range(24)),
    "04": ("minute", range(60)),
    "05": ("second", range(60)),
}


def parse_go_duration(text: str) -> OpaqueValue | None:
    """Parse a Go duration such as 1h30m. Return None if `text` is invalid."""
    offset = 1 if text.startswith(("-", "+")) else 0
    if text[offset:] == "0":
        return OpaqueValue("duration", 0)
    total = 0
    while term := _DURATION_TERM_REGEX.match(text, offset):
        unit, fraction = _NANOSECONDS_BY_UNIT[term[3]], (term[2] or "0")[:18]
        total += int(term[1] or 0) * unit + int(int(fraction) * (unit / 10 ** len(fraction)))
        offset = term.end()
        if offset == len(text):
            total = -total if text.startswith("-") else total
            return OpaqueValue("duration", total) if total in INT64_RANGE else None
    return None


def parse_schema_duration(text: str) -> OpaqueValue | None:
    """Parse a string of format duration, which also allows forms such as `3 days`. Return None if it is invalid."""
    if duration := parse_go_duration(text):
        return duration
    terms = [
        int(count) * unit_nanoseconds
        for count, unit in re.findall(r"(?<![0-9])([0-9]{1,19})\s*([A-Za-zµ]+)", text)
        for abbreviations, prefix, unit_nanoseconds in _SCHEMA_DURATION_UNITS
        if unit.lower() in abbreviations or unit.lower().startswith(prefix)
    ]
    return OpaqueValue("duration", (sum(terms) + 2**63) % 2**64 - 2**63) if terms else None


def parse_rfc_3339(text: str) -> OpaqueValue | None:
    """Parse an RFC 3339 timestamp. Return None if `text` is invalid."""
    if not (match := _RFC_3339_REGEX.fullmatch(text)):
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    zone = "+00:00" if match[8] == "Z" else match[8]
    if int(zone[1:3]) > 24 or int(zone[4:]) > 60:
        return None
    cycle_count = 1 if year == 0 else 0
    try:
        time = datetime(year + cycle_count * _CYCLE_YEARS, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    offset = _parse_utc_offset(zone)
    seconds = (time - _EPOCH - cycle_count * _CYCLE_DURATION) // timedelta(seconds=1) - offset
    return OpaqueValue(
        "timestamp", Instant(seconds * NANOSECONDS_PER_SECOND + int((match[7] or "")[:9].ljust(9, "0")), offset)
    )


def build_timestamp(nanoseconds: int, offset: int = 0) -> OpaqueValue:
    """Build a timestamp from `nanoseconds` since the epoch. Raises EvaluationError outside the years 1 to 9999."""
    if nanoseconds // NANOSECONDS_PER_SECOND not in _TIMESTAMP_SECONDS_RANGE:
        raise EvaluationError("timestamp overflow")
    return OpaqueValue("timestamp", Instant(nanoseconds, offset))


def format_timestamp(timestamp: OpaqueValue) -> str:
    """Format `timestamp` as RFC 3339, with its original UTC offset."""
    offset = timestamp.value.utc_offset_seconds
    local_time, year = _to_local_time(timestamp.value + offset * NANOSECONDS_PER_SECOND, UTC)
    fraction = f".{timestamp.value % NANOSECONDS_PER_SECOND:09}".rstrip("0").rstrip(".")
    hours, minutes = divmod(abs(offset) // 60, 60)
    zone = f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "Z"
    return f"{year:04}-{local_time:%m-%dT%H:%M:%S}{fraction}{zone}"


def _parse_utc_offset(text: str) -> int:
    hours, minutes = text.split(":")
    return int(hours) * 3600 + int(minutes) * (-60 if text.startswith("-") else 60)


def _to_local_time(nanoseconds: int, zone: tzinfo) -> tuple[datetime, int]:
    """Return the time in `zone` and, separately, its year, which may be outside the range of `datetime`."""
    since_epoch = timedelta(microseconds=nanoseconds // 1000)
    cycle_count = 0
    if abs(since_epoch) > 4 * _CYCLE_DURATION:
        cycle_count = 1 if nanoseconds < 0 else -1
    local_time = (_EPOCH + (since_epoch + cycle_count * _CYCLE_DURATION)).astimezone(zone)
    return local_time, local_time.year - cycle_count * _CYCLE_YEARS


def _load_time_zone(name: str) -> tzinfo:
    for number in name.split(":", 1) if ":" in name else ():
        if not re.fullmatch("[-+]?[0-9]+", number):
            raise EvaluationError(f"strconv.Atoi: parsing {quote_go_string(number)}: invalid syntax")
    if ".." in name or name.startswith(("/", "\\")):
        raise EvaluationError("time: invalid location name")
    try:
        if ":" in name:
            return timezone(timedelta(seconds=_parse_utc_offset(name)))
        return UTC if name in ("", "UTC", "Local") else ZoneInfo(name)
    except KeyError, ValueError, OSError, OverflowError:
        raise EvaluationError(f"unknown time zone {name}") from None


def _get_timestamp_component(component: str, time: OpaqueValue, zone: str = "") -> int:
    local_time, year = _to_local_time(time.value, _load_time_zone(zone))
    return year if component == "FullYear" else _COMPONENT_GETTERS[component](local_time)


def _count_whole_units(unit: str, duration: OpaqueValue) -> int:
    count: int = abs(duration.value) // _NANOSECONDS_BY_UNIT[unit]
    return -count if duration.value < 0 else count


def _add_times(left: OpaqueValue, right: OpaqueValue) -> OpaqueValue:
    if left.kind == right.kind:
        return OpaqueValue("duration", check_int64(left.value + right.value))
    time = left if left.kind == "timestamp" else right
    return build_timestamp(left.value + right.value, time.value.utc_offset_seconds)


def _subtract_times(left: OpaqueValue, right: OpaqueValue) -> OpaqueValue:
    return _add_times(left, OpaqueValue(right.kind, -right.value))


FUNCTIONS: FunctionTable = {
    **{
        f"timestamp.get{component}": partial(_get_timestamp_component, component)
        for component in ("FullYear", *_COMPONENT_GETTERS)
    },
    "duration.getHours": partial(_count_whole_units, "h"),
    "duration.getMinutes": partial(_count_whole_units, "m"),
    "duration.getSeconds": partial(_count_whole_units, "s"),
    "duration.getMilliseconds": partial(_count_whole_units, "ms"),
    "duration._+_": _add_times,
    "timestamp._+_": _add_times,
    "duration._-_": _subtract_times,
    "timestamp._-_": _subtract_times,
}


def describe_time_error(text: str, layout: TimeLayout) -> str:
    """Return Go's error message for `text`, which must be invalid for `layout`."""
    prefix, remainder = f"parsing time {quote_go_string(text)}", text
    for element, pattern in layout:
        if not (match := re.match(pattern, remainder)):
            layout_text = "".join(element for element, _ in layout)
            return f'{prefix} as "{layout_text}": cannot parse {quote_go_string(remainder)} as "{element}"'
        if element in _COMPONENT_RANGES:
            name, valid_range = _COMPONENT_RANGES[element]
            if int(match[0][:2]) not in valid_range:
                return f"{prefix}: {name} out of range"
        remainder = remainder[match.end() :]
    return f"{prefix}: extra text: {quote_go_string(remainder)}" if remainder else f"{prefix}: day out of range"
