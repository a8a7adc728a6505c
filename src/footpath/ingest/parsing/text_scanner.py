"""The scanner of all text formats. It executes the steps of compiled templates on each line."""

from typing import Any

from footpath.ingest.parsing.fields import DATE, HOST, REFERRER, SKIPPED, STATUS, TIME
from footpath.ingest.parsing.lines import LineBatch, clear_fields, get_field, set_field
from footpath.ingest.parsing.templates import ALWAYS, AS_FALLBACK, LIST, LITERAL, QUOTED, TEXT
from footpath.model import drop_reasons
from footpath.runtime.arrays import Int32Array, RecordArray, UInt8Array
from footpath.runtime.intrinsics import find_byte, is_digit, is_escaped, load_byte, load_word
from footpath.runtime.jit import inlined, kernel

_QUOTE, _DASH, _COMMA, _SEMICOLON, _SLASH, _OPEN_BRACKET, _ZERO = b'"-,;/[0'
_STATUS_LENGTH = 3


@kernel
def scan_text(
    text: UInt8Array, lines: LineBatch, line_count: int, steps: RecordArray, match_counts: Int32Array
) -> None:
    """Set each line's field bounds by the first template in `steps` that matches, or drop it as unreadable.

    `match_counts` counts the lines that match each template, at the index of the template's first step.
    """
    for line in range(line_count):
        if lines.drop_reason[line]:
            continue
        first_step = 0
        while first_step < len(steps) and not _match_template(text, lines, line, steps, first_step):
            first_step = steps[first_step].next_template
        if first_step < len(steps):
            match_counts[first_step] += 1
        else:
            lines.drop_reason[line] = drop_reasons.UNREADABLE


@inlined
def _match_template(
    text: UInt8Array, lines: LineBatch, line: int, steps: RecordArray, first_step: int
) -> bool:
    """Set the field bounds of `line` by the template at `first_step`. Return whether the line matches."""
    position, line_end = lines.content[line, 0] + 0, lines.content[line, 1] + 0  # Widened to int64.
    clear_fields(lines.bounds, line)
    for step_index in range(first_step, steps[first_step].next_template):
        step = steps[step_index]
        start = end = delimiter_start = position
        first_byte = load_byte(text, position)
        if first_byte == _QUOTE and step.mode != LITERAL and step.mode != TEXT:
            start = position + 1
            end = _find_closing_quote(text, start, line_end, step)
            delimiter_start = end + 1
            if end >= line_end:
                return False
        elif step.mode == QUOTED:
            end = position + 1  # Some servers write the dash for an empty value without quotes.
            if first_byte != _DASH:
                end = find_byte(text, position, line_end, step.delimiter & 0xFF)
                if step.field != REFERRER or find_byte(text, position, end, _SLASH) == end:  # Not a bare URL.
                    return step_index > first_step and bool(steps[step_index - 1].may_end)
            delimiter_start = end
        elif step.mode != LITERAL:
            end = delimiter_start = _find_value_end(text, position, line_end, step)

        field = step.field
        if step.is_checked:
            if not _is_valid_value(text, start, end, position, field):
                return False
            if step.assignment != ALWAYS and _keeps_value(text, start, end, lines.bounds, line, step):
                field = SKIPPED
        set_field(lines.bounds, line, field, start, end)
        position = delimiter_start + step.advance
        if position > line_end or not _is_delimiter(text, delimiter_start, step):
            return bool(step.may_end)
    return True


@inlined
def _is_valid_value(text: UInt8Array, start: int, end: int, position: int, field: int) -> bool:
    """Return False if a template has the line's delimiters but other fields. Quotes start at `position`."""
    first_byte = load_byte(text, start)
    if field == STATUS:
        is_absent = first_byte == _DASH or (first_byte == _ZERO and end - start == 1)
        return end - start == _STATUS_LENGTH or is_absent or start != position
    if field == HOST:  # A trailing comma shows the first of a list of IP addresses.
        return end == start or load_byte(text, end - 1) != _COMMA
    if field == TIME or field == DATE:
        return is_digit(first_byte) or (start > 0 and load_byte(text, start - 1) == _OPEN_BRACKET)
    return True


@inlined
def _keeps_value(text: UInt8Array, start: int, end: int, bounds: Int32Array, line: int, step: Any) -> bool:
    """Return whether the earlier value of the step's field takes precedence over `text[start:end]`."""
    if step.assignment == AS_FALLBACK:
        earlier_start, earlier_end = get_field(bounds, line, step.field)
        return not _is_empty(text, earlier_start, earlier_end)
    return _is_empty(text, start, end)


@inlined
def _is_empty(text: UInt8Array, start: int, end: int) -> bool:
    return start == end or (end - start == 1 and load_byte(text, start) == _DASH)


@inlined
def _is_delimiter(text: UInt8Array, position: int, step: Any) -> bool:
    return load_word(text, position) & step.delimiter_mask == step.delimiter  # type: ignore[no-any-return]


@inlined
def _find_closing_quote(text: UInt8Array, start: int, line_end: int, step: Any) -> int:
    """Return the position of the quote that closes the value at `start`, or `line_end`.

    Old servers do not escape quotes in values, so the step's delimiter must follow the closing quote.
    """
    position = find_byte(text, start, line_end, _QUOTE)
    while position < line_end:
        can_close = step.may_end or position + 1 == line_end or _is_delimiter(text, position + 1, step)
        if can_close and not is_escaped(text, start, position):
            break
        position = find_byte(text, position + 1, line_end, _QUOTE)
    return position


@inlined
def _find_value_end(text: UInt8Array, start: int, line_end: int, step: Any) -> int:
    """Return the end of the unquoted value at `start`."""
    position = start + step.min_length
    while True:
        position = find_byte(text, position, line_end, step.delimiter & 0xFF)
        if step.mode == TEXT:
            value_continues = not _is_delimiter(text, position, step)
        else:
            last_byte = load_byte(text, position - 1) if step.mode == LIST and position > start else 0
            value_continues = last_byte == _COMMA or last_byte == _SEMICOLON
        if position >= line_end or not value_continues:
            return position
        position += 1
