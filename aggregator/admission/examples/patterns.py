"""Finds the shortest string that matches one pattern and not another, or proves that none exists.

Each pattern is compiled to an NFA, and a breadth-first search explores their product automaton.
"""

import string
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from aggregator.schema.regex import (
    ASCII_CHARACTERS,
    RegexToken,
    find_matching_ranges,
    find_pattern_error,
    parse_quantifier,
    tokenize_pattern,
)

_PREFERRED_CHARACTERS = f"{string.ascii_lowercase}1023456789{string.ascii_uppercase}-./_{string.punctuation} "
_NON_ASCII_CHARACTERS = "éÉ\u03b1\u044f\u4e00\u017f\u212a"
"""The last two are the only non-ASCII letters that `(?i)` folds to ASCII letters."""
_MAX_STATES = 20_000
_MAX_VISITED_STATES = 10_000
_ANCHORS = {"^": "start", r"\A": "start", "$": "end", r"\z": "end"}

type StateSet = frozenset[int]


class StringSearchResult(NamedTuple):
    """The result of `find_matching_string`."""

    text: str | None
    is_exact: bool
    """If False, `text` may be wrong, and None does not prove that no string exists."""


class _Repeat(NamedTuple):
    operand: _RegexNode
    min_count: int
    max_count: int | None


type _RegexNode = RegexToken | _Repeat | list[list[_RegexNode]]
"""A list represents a group: its alternatives, each a sequence of nodes."""


class _AutomatonLimitError(Exception):
    pass


@lru_cache(maxsize=1024)
def find_matching_string(
    match_pattern: str = "", exclude_pattern: str | None = None, min_length: int = 0, max_length: int | None = None
) -> StringSearchResult:
    """Find a string of `min_length` to `max_length` characters matching `match_pattern` but not `exclude_pattern`."""
    patterns = [match_pattern] if exclude_pattern is None else [match_pattern, exclude_pattern]
    if any(map(find_pattern_error, patterns)):
        return StringSearchResult(None, False)
    alphabet = "".join(sorted(set(ASCII_CHARACTERS + _NON_ASCII_CHARACTERS + "".join(patterns))))
    try:
        automata = [_Automaton(pattern, alphabet) for pattern in patterns]
        return StringSearchResult(
            _search_product(automata, alphabet, min_length, max_length),
            all(automaton.is_exact for automaton in automata),
        )
    except _AutomatonLimitError, RecursionError:
        return StringSearchResult(None, False)


def _search_product(automata: list[_Automaton], alphabet: str, min_length: int, max_length: int | None) -> str | None:
    characters = _choose_representative_characters(automata, alphabet)
    expected_matches = [True, False][: len(automata)]
    queue = deque([("", tuple(automaton.initial_states for automaton in automata))])
    visited: set[tuple[int, tuple[StateSet, ...]]] = set()
    while queue:
        text, states = queue.popleft()
        pairs = list(zip(automata, states, strict=True))
        if (
            len(text) >= min_length
            and [automaton.is_accepting(current_states, is_empty=not text) for automaton, current_states in pairs]
            == expected_matches
        ):
            return text
        for character in characters if max_length is None or len(text) < max_length else ():
            next_states = tuple(
                automaton.get_next_states(current_states, character) for automaton, current_states in pairs
            )
            # Strings of at least min_length that reach the same states are equivalent.
            if (key := (min(len(text) + 1, min_length), next_states)) not in visited:
                visited.add(key)
                queue.append((text + character, next_states))
        if len(visited) > _MAX_VISITED_STATES:
            raise _AutomatonLimitError
    return None


def _choose_representative_characters(automata: list[_Automaton], alphabet: str) -> list[str]:
    """Return the most readable character of each equivalence class of `alphabet` under `automata`."""
    character_classes = list({members for automaton in automata for members in automaton.character_classes.values()})
    representatives: dict[tuple[bool, ...], str] = {}
    for character in _PREFERRED_CHARACTERS + alphabet:
        representatives.setdefault(tuple(character in members for members in character_classes), character)
    return list(representatives.values())


class _Automaton:
    """An NFA that accepts the strings that contain a match of `pattern`."""

    def __init__(self, pattern: str, alphabet: str) -> None:
        self.is_exact = True
        """False if part of the pattern is ignored, or if the alphabet may lack a relevant character."""
        self.character_classes: dict[RegexToken, frozenset[str]] = {}
        self._alphabet = alphabet
        self._transitions: dict[int, tuple[frozenset[str], int]] = {}
        """For each state that consumes a character: the accepted characters and the next state."""
        self._epsilon_transitions: list[list[int]] = []
        self._anchors: dict[int, str] = {}
        """The states whose epsilon transitions apply only at the start or the end of the string."""
        self._next_states_cache: dict[tuple[StateSet, str], StateSet] = {}
        any_string = _Repeat(RegexToken("set", ".", "s"), 0, None)
        self._final_state = self._add_state()
        start = self._add_node([[any_string, _parse_group(tokenize_pattern(pattern)), any_string]], self._final_state)
        self.initial_states = self._compute_epsilon_closure([start], {"start"})

    def get_next_states(self, states: StateSet, character: str) -> StateSet:
        if (key := (states, character)) not in self._next_states_cache:
            transitions = (self._transitions[state] for state in states if state in self._transitions)
            self._next_states_cache[key] = self._compute_epsilon_closure(
                [target for members, target in transitions if character in members], set()
            )
        return self._next_states_cache[key]

    def is_accepting(self, states: StateSet, *, is_empty: bool) -> bool:
        return self._final_state in self._compute_epsilon_closure(
            list(states), {"start", "end"} if is_empty else {"end"}
        )

    def _compute_epsilon_closure(self, pending: list[int], satisfied_anchors: set[str]) -> StateSet:
        reached: set[int] = set()
        while pending:
            if (state := pending.pop()) not in reached:
                reached.add(state)
                if state not in self._anchors or self._anchors[state] in satisfied_anchors:
                    pending += self._epsilon_transitions[state]
        return frozenset(reached)

    def _add_state(self, *epsilon_targets: int) -> int:
        if len(self._epsilon_transitions) > _MAX_STATES:
            raise _AutomatonLimitError
        self._epsilon_transitions.append(list(epsilon_targets))
        return len(self._epsilon_transitions) - 1

    def _add_node(self, node: _RegexNode, next_state: int) -> int:
        """Add the states that match `node` and continue to `next_state`. Return the entry state."""
        if isinstance(node, list):
            starts = []
            for sequence in node:
                start = next_state
                for child in reversed(sequence):
                    start = self._add_node(child, start)
                starts.append(start)
            return self._add_state(*starts)
        if isinstance(node, _Repeat):
            return self._add_repeat(node, next_state)
        if node.kind != "anchor":
            state = self._add_state()
            self._transitions[state] = self._get_character_class(node), next_state
            return state
        state = self._add_state(next_state)
        if node.text in _ANCHORS:
            self._anchors[state] = _ANCHORS[node.text]
        self.is_exact &= node.text in _ANCHORS and "m" not in node.flags
        return state

    def _add_repeat(self, repeat: _Repeat, next_state: int) -> int:
        start = next_state
        if repeat.max_count is None:
            start = self._add_state(next_state)
            self._epsilon_transitions[start].append(self._add_node(repeat.operand, start))
        for _ in range((repeat.max_count or 0) - repeat.min_count):
            start = self._add_state(next_state, self._add_node(repeat.operand, start))
        for _ in range(repeat.min_count):
            start = self._add_node(repeat.operand, start)
        return start

    def _get_character_class(self, token: RegexToken) -> frozenset[str]:
        """Return the characters that `token` matches. RE2 resolves classes such as [^[:alpha:]]."""
        if token not in self.character_classes:
            self.is_exact &= token.text.isascii() and not any(f"\\{escape}" in token.text for escape in "pPx23")
            self.character_classes[token] = _find_matching_characters(token, self._alphabet)
        return self.character_classes[token]


@lru_cache(maxsize=1024)
def _find_matching_characters(token: RegexToken, alphabet: str) -> frozenset[str]:
    if token.kind == "literal" and "i" not in token.flags:
        return frozenset(token.text)
    atom = token.text if token.kind == "set" else rf"\x{{{ord(token.text):x}}}"
    ranges = find_matching_ranges(atom, token.flags, alphabet.encode())
    return frozenset(
        character for character in alphabet if any(first <= ord(character) <= last for first, last in ranges)
    )


def _parse_group(tokens: Iterator[RegexToken]) -> list[list[_RegexNode]]:
    """Parse `tokens` up to the end of the current group."""
    alternatives: list[list[_RegexNode]] = [[]]
    for token in tokens:
        sequence = alternatives[-1]
        if token.kind == "close":
            break
        if token.kind == "open":
            sequence.append(_parse_group(tokens))
        elif token.kind == "bar":
            alternatives.append([])
        elif token.kind == "repeat" and sequence:
            sequence[-1] = _Repeat(sequence[-1], *parse_quantifier(token.text))
        elif token.kind in ("literal", "set", "anchor"):
            sequence.append(token)
    return alternatives
