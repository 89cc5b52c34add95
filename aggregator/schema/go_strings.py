"""Quote strings as Go does, for messages that match the API server's."""

_SHORT_ESCAPES = dict(zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True))


def quote_go_string(text: str) -> str:
    """Quote `text` as Go's %q does."""
    return f'"{"".join(map(_escape_go_character, text))}"'


def escape_character(character: str) -> str:
    """Escape `character` if it has a short escape sequence, such as a line break or a double quote."""
    return f"\\{_SHORT_ESCAPES[character]}" if character in _SHORT_ESCAPES else character


def _escape_go_character(character: str) -> str:
    if character in _SHORT_ESCAPES or character.isprintable():
        return escape_character(character)
    code_point = ord(character)
    if code_point < 0x80:
        return f"\\x{code_point:02x}"
    return f"\\u{code_point:04x}" if code_point < 0x10000 else f"\\U{code_point:08x}"
