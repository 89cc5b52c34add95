"""Detects names that differ by a single typo."""


def is_within_one_edit(first: str, second: str) -> bool:
    """Return whether the names are equal but for case and one insertion, deletion, substitution or transposition."""
    first, second = first.lower(), second.lower()
    index = 0
    while index < min(len(first), len(second)) and first[index] == second[index]:
        index += 1
    first, second = first[index:], second[index:]
    is_transposed = first[:2] == second[:2][::-1] and first[2:] == second[2:]
    return is_transposed or first[1:] in (second, second[1:]) or first == second[1:]
