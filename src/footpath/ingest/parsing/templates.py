"""Compiles the template of a text format to the steps that the text scanner executes.

A template is a line of the format with `${field}` in place of each value:

    ${client} - ${user} [${time}] "${request}" ${status} ${_}${optional} "${referrer}" "${agent}"

A field extends to its delimiter, which is the literal text after it. `${_}` skips a word, `${list}` skips a
word that may contain ", ", and `${any}` skips any text. A line may end after `${optional}`. `${time:21}` is at
least 21 bytes long. If a field occurs twice, its last non-empty value is used, except that `${?field}` never
replaces a non-empty value.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from footpath.ingest.parsing.fields import DATE, HOST, SKIPPED, STATUS, TIME, get_field_index
from footpath.runtime.arrays import RecordArray
from footpath.runtime.intrinsics import pack_word

(
    LITERAL,  # No value: only the delimiter is matched.
    WORD,  # The value ends at the delimiter's first byte, or is in quotes.
    LIST,  # As `WORD`, but that byte does not end the value after a comma or a semicolon.
    TEXT,  # The value ends where the whole delimiter matches.
    QUOTED,  # The value is in quotes, or is a dash.
) = range(5)
ALWAYS, UNLESS_EMPTY, AS_FALLBACK = range(3)  # When a step assigns its value to its field.
_MODE_BY_NAME = {
    **dict.fromkeys(("client", "forwarded", "content", "list"), LIST),
    **dict.fromkeys(("user", "any", "request", "agent", "cookies"), TEXT),
}
_PLACEHOLDER = re.compile(
    r'(?P<quote>"?)\$\{(?P<fallback>\??)(?P<name>[^}]*?)(?::(?P<min_length>\d+))?\}(?P=quote)'
)
_OPTIONAL_MARKER = "${optional}"
_WORD_SIZE = 8  # The scanner compares this many bytes at once.


class _Step(NamedTuple):
    """Reads one value, and then matches its delimiter."""

    mode: int
    field: int
    min_length: int  # Of the value.
    delimiter: int  # Up to 8 bytes, packed.
    delimiter_mask: int  # The bits that `delimiter` occupies.
    advance: int  # How many bytes of the delimiter the step consumes.
    may_end: bool  # Whether the line matches the template even if the delimiter is missing.
    assignment: int = ALWAYS
    is_checked: bool = False  # Whether the value is validated, or its assignment is conditional.
    next_template: int = 0  # The index of the next template's first step.


_STEP_DTYPE = np.dtype([(name, np.int64) for name in _Step._fields])


class CompiledTemplates(NamedTuple):
    """The steps of several templates, which the scanner tries in order on each line."""

    steps: RecordArray
    first_steps: list[int]  # For each template, the index of its first step.


def format_placeholder(name: str) -> str:
    """Return the template text for the field `name`."""
    return f"${{{name}}}"


def find_field_names(template: str) -> set[str]:
    """Return the names of the fields in `template`."""
    return {match["name"] for match in _PLACEHOLDER.finditer(template)}


def compile_templates(templates: Sequence[str], visitor_key: str) -> CompiledTemplates:
    """Compile `templates`. `visitor_key` selects the user or cookie field that is kept."""
    all_steps: list[_Step] = []
    first_steps = []
    for template in templates:
        steps = list(_iter_steps(template, visitor_key))
        # The rest of a line, after its last used field, is not scanned.
        while len(steps) > 1 and steps[-1].field == SKIPPED:
            steps.pop()
        steps[-1] = steps[-1]._replace(may_end=True)
        first_steps.append(len(all_steps))
        all_steps += [step._replace(next_template=len(all_steps) + len(steps)) for step in steps]
    return CompiledTemplates(np.array(all_steps, _STEP_DTYPE), first_steps)


def _iter_steps(template: str, visitor_key: str) -> Iterator[_Step]:
    required_length = len(template.partition(_OPTIONAL_MARKER)[0])
    template = template.replace(_OPTIONAL_MARKER, "")
    placeholders = list(_PLACEHOLDER.finditer(template))
    yield from _iter_literal_steps(template[: placeholders[0].start()].encode(), may_end=False)
    assigned_fields = set()
    for placeholder, successor in zip(placeholders, [*placeholders[1:], None], strict=True):
        name = placeholder["name"]
        mode = QUOTED if placeholder["quote"] else _MODE_BY_NAME.get(name, WORD)
        literal = template[placeholder.end() : successor.start() if successor else None].encode()
        if not successor and not literal:
            literal = b"\n" if mode == TEXT else b" "
        # The next value's opening quote makes the delimiter of free text more selective.
        includes_quote = mode == TEXT and successor and successor["quote"]
        delimiter = (literal + b'"' if includes_quote else literal)[:_WORD_SIZE]
        if mode == TEXT and len(delimiter) == 1 and name != "any":
            mode = WORD  # Equivalent for a one-byte delimiter, and it also accepts a value in quotes.
        may_end = placeholder.end() >= required_length
        field, assignment = get_field_index(name, visitor_key), ALWAYS
        if field != SKIPPED and field in assigned_fields:
            assignment = AS_FALLBACK if placeholder["fallback"] else UNLESS_EMPTY
        assigned_fields.add(field)
        yield _Step(
            mode,
            field,
            int(placeholder["min_length"] or 0),
            *_pack_delimiter(delimiter),
            advance=min(len(literal), _WORD_SIZE),
            may_end=may_end,
            assignment=assignment,
            is_checked=assignment != ALWAYS or field in (STATUS, HOST, TIME, DATE),
        )
        yield from _iter_literal_steps(literal[_WORD_SIZE:], may_end)


def _iter_literal_steps(literal: bytes, may_end: bool) -> Iterator[_Step]:
    for start in range(0, len(literal), _WORD_SIZE):
        delimiter = literal[start : start + _WORD_SIZE]
        yield _Step(LITERAL, SKIPPED, 0, *_pack_delimiter(delimiter), advance=len(delimiter), may_end=may_end)


def _pack_delimiter(delimiter: bytes) -> tuple[int, int]:
    """Return `delimiter` as a word, and the mask of its bits."""
    return pack_word(delimiter), pack_word(b"\xff" * len(delimiter))
