"""Finds text that is not made of words, by comparing its description length under two models.

The word model reads text as words and numbers, with letter trigrams from many languages. The random model
draws each character uniformly from the text's alphabet. A score is the bits that the random model saves.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.runtime.arrays import Int64Array, UInt8Array, build_lookup_table, compute_offsets
from footpath.runtime.hashing import hash_bytes
from footpath.runtime.jit import inlined, kernel

_MIN_LENGTH = 16
_MIN_BASE64_LENGTH = 12  # For text in mixed case or with padding.
_MIN_EXPECTED_LENGTH = 4  # Where the context announces a token.
_MIN_HEX_DIGITS = 20  # In groups, as in a UUID.
_MIN_PREFIX_LENGTH = 6
_MAX_ACRONYM_LENGTH = 4
_MAX_EXTENSION_LENGTH = 5
_PADDING = 16  # `hash_bytes` reads whole words.
# Every text that has a token matches this regex, and most page names do not.
TOKEN_TRIGGER = "[0-9A-Za-z][A-Z]|[A-Za-z][0-9]|[0-9][a-z]|[A-Za-z]{12}|[0-9]{12}"

# Costs and scores, in eighths of a bit, as in trigram_costs.bin.
_BIT = 8
_DIGIT_COST, _LETTER_COST, _ACRONYM_COST, _RUN_COST = 28, 38, 40, 24
_SEPARATOR_SCORE = -32
_MIXED_CASE_SEPARATOR_SCORE = -4  # Words cost extra there for the choice of their case.
_MAX_SUFFIX_SCORE = 12  # For each character of a short ID in a lower-case slug.
_MARGIN_PER_LETTER = 8  # Longer random text scores higher, which leaves room for rare compound words.
_MIN_SCORE, _MIN_SHORT_SCORE, _MIN_EMBEDDED_SCORE, _MAX_WORDS_SCORE = 0, 20 * _BIT, 20 * _BIT, -24 * _BIT
_MIN_MIXED_CASE_SCORE = -3 * _BIT
_SYMBOL_COUNT = 27

_DIGIT, _LOWER, _UPPER, _NOT_HEX = 1, 2, 4, 8
_LETTER, _ALPHANUMERIC = _LOWER | _UPPER, _DIGIT | _LOWER | _UPPER
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[48:58], _CLASSES[97:123], _CLASSES[65:91] = _DIGIT, _LOWER, _UPPER
_CLASSES[103:123] |= _NOT_HEX
_CLASSES[71:91] |= _NOT_HEX
# The cost of a random character, by the union of the classes in its text.
_RANDOM_COSTS = np.array([0, 27, 38, 41, 38, 41, 46, 48], np.int64)
_IS_SEPARATOR = build_lookup_table(*b"-_.:+~|$!*")
_PERCENT, _EQUALS, _SLASH, _QUESTION_MARK, _DOT, _NEWLINE, _SPACE, _TWO, _FIVE = b"%=/?.\n 25"
_PLACEHOLDER = np.frombuffer(b":token", np.uint8)


class Tokens(NamedTuple):
    """The texts that hold tokens."""

    rows: pl.Series
    masked: pl.Series  # Each text with `:token` for its tokens.
    keys: Int64Array  # A hash of each text's tokens.


def find_tokens(texts: pl.Series, *, is_expected: bool = False) -> Tokens:
    """Return the `texts` that hold tokens. With `is_expected`, short codes and numbers count as tokens too."""
    lengths = texts.str.len_bytes().fill_null(0)
    rows = (lengths >= (_MIN_EXPECTED_LENGTH if is_expected else _MIN_BASE64_LENGTH)).arg_true()
    if len(rows) < len(texts):
        texts, lengths = texts.gather(rows), lengths.gather(rows)
    keys, masked = np.zeros(len(rows), np.int64), ""
    if len(rows):
        text = np.frombuffer(texts.str.join("").cast(pl.Binary).item() + bytes(_PADDING), np.uint8)
        offsets, output = compute_offsets(lengths.to_numpy()), np.empty(2 * len(text), np.uint8)
        size = _mask_texts(text, offsets, _load_trigram_costs(), is_expected, keys, output)
        masked = str(output[:size].data, "utf-8")
    indices = np.flatnonzero(keys)
    return Tokens(rows.gather(indices), pl.Series([masked]).str.split("\n")[0][:-1], keys[indices])


@cache
def _load_trigram_costs() -> UInt8Array:
    return np.frombuffer(files(__package__).joinpath("trigram_costs.bin").read_bytes(), np.uint8)


@kernel
def _mask_texts(
    text: UInt8Array,
    offsets: Int64Array,
    costs: UInt8Array,
    is_expected: bool,
    keys: Int64Array,
    output: UInt8Array,
) -> int:
    """Set the key of each text that has a token, and append it to `output` as a line. Return the size."""
    size = 0
    for row in range(len(keys)):
        position, end, copied, key, is_in_query = offsets[row], offsets[row + 1], offsets[row], 0, False
        while position < end:
            if not _CLASSES[text[position]] and not _measure_separator(text, position, end, is_in_query):
                is_in_query |= text[position] == _QUESTION_MARK
                position += 3 if text[position] == _PERCENT else 1
                continue
            value_end, is_plain = _scan_value(text, position, end, is_in_query)
            if is_expected or (value_end - position >= _MIN_BASE64_LENGTH and not is_plain):
                start = position if is_expected else _skip_words(text, position, value_end)
                while True:  # First without any leading words, whose low score could hide a token.
                    first, last = _find_token(text, start, value_end, costs, is_expected)
                    if last > first or start == position:
                        break
                    start = position
                if last > first:
                    key = hash_bytes(text, first, last, key) | 1
                    size = _copy_bytes(text, copied, first, output, size)
                    size, copied = _copy_bytes(_PLACEHOLDER, 0, len(_PLACEHOLDER), output, size), last
            position = value_end
        if key:
            size = _copy_bytes(text, copied, end, output, size) + 1
            keys[row], output[size - 1] = key, _NEWLINE
    return size


@inlined
def _copy_bytes(source: UInt8Array, start: int, end: int, output: UInt8Array, size: int) -> int:
    for index in range(start, end):
        output[size + index - start] = _SPACE if source[index] == _NEWLINE else source[index]
    return size + end - start


@inlined
def _measure_separator(text: UInt8Array, position: int, end: int, is_in_query: bool) -> int:
    """Return the length of the punctuation at `position` if tokens contain it, and otherwise 0."""
    byte = text[position]
    if byte == _PERCENT and position + 2 < end:
        is_double = text[position + 1] == _TWO and text[position + 2] == _FIVE and position + 4 < end
        length = 5 if is_double else 3
        high, low = text[position + length - 2], text[position + length - 1]
        escaped = (((high & 15) + 9 * (high >> 6)) * 16 + (low & 15) + 9 * (low >> 6)) & 255
        return length if _IS_SEPARATOR[escaped] or escaped == _SLASH or escaped == _EQUALS else 0
    if byte == _EQUALS:  # Padding, unless a value follows.
        follower = text[position + 1]
        return 1 if position + 1 == end or not (_CLASSES[follower] or _IS_SEPARATOR[follower]) else 0
    return 1 if _IS_SEPARATOR[byte] or (byte == _SLASH and is_in_query) else 0


@inlined
def _scan_value(text: UInt8Array, position: int, end: int, is_in_query: bool) -> tuple[int, bool]:
    """Return the end of a segment or value, and whether it has only numbers and short ordinary words."""
    is_plain = True
    while position < end:
        is_capitalized = _CLASSES[text[position]] & _UPPER != 0
        piece_end, classes = _scan_piece(text, position + is_capitalized, end)
        if piece_end > position:
            is_simple = (classes | is_capitalized * _LOWER) & _ALPHANUMERIC <= _LOWER
            is_plain &= is_simple and piece_end - position < _MIN_BASE64_LENGTH
            position = piece_end
            continue
        length = _measure_separator(text, position, end, is_in_query)
        if not length:
            break
        position += length
    return position, is_plain


@inlined
def _scan_piece(text: UInt8Array, position: int, end: int) -> tuple[int, int]:
    """Return the end of the letters and digits at `position`, and the union of their classes."""
    classes = 0
    while position < end and _CLASSES[text[np.uint64(position)]]:
        classes |= _CLASSES[text[np.uint64(position)]]
        position += 1
    return position, classes


@inlined
def _skip_words(text: UInt8Array, start: int, end: int) -> int:
    """Return the position after a value's leading lower-case words, or `start` if the rest is more of a slug."""
    position = start
    while True:
        piece_end, classes = _scan_piece(text, position, end)
        is_word = classes & _ALPHANUMERIC == _LOWER and piece_end - position < _MIN_BASE64_LENGTH
        if not is_word or end - piece_end <= _MIN_LENGTH or not _IS_SEPARATOR[text[piece_end]]:
            break
        position = piece_end + 1
    may_be_token = piece_end - position >= _MIN_LENGTH
    for index in range(position, end):
        may_be_token |= _CLASSES[text[index]] & _UPPER != 0
    return position if may_be_token and position - start >= _MIN_PREFIX_LENGTH else start


@inlined
def _find_token(
    text: UInt8Array, start: int, end: int, costs: UInt8Array, is_expected: bool
) -> tuple[int, int]:
    """Return the span of a value that is a token, less its extension and any words around it."""
    end = _strip_extension(text, start, end)
    classes, position, piece_count, longest_number, character_count = 0, start, 0, 0, 0
    while position < end:
        piece_end, piece_classes = _scan_piece(text, position, end)
        classes, piece_count = classes | piece_classes, piece_count + (piece_classes != 0)
        character_count += piece_end - position
        if piece_classes == _DIGIT:
            longest_number = max(longest_number, piece_end - position)
        position = (
            piece_end if piece_classes else position + max(_measure_separator(text, position, end, True), 1)
        )
    if character_count >= _MIN_HEX_DIGITS and classes & _LETTER and not classes & _NOT_HEX:
        return start, end  # The commonest tokens need no scoring.
    random_cost = _RANDOM_COSTS[classes & _ALPHANUMERIC | (_DIGIT if piece_count > 1 else 0)]
    is_mixed_case = classes & _LETTER == _LETTER
    separator_score = _MIXED_CASE_SEPARATOR_SCORE if classes & _UPPER else _SEPARATOR_SCORE

    # Find the runs of pieces with a high score, as in Kadane's maximum subarray algorithm.
    first = last = run_start = hex_start = position = start
    total = run_score = peak = hex_count = hex_classes = score_at_first = score_at_last = score_at_hex = 0
    while position < end:
        piece_end, piece_classes = _scan_piece(text, position, end)
        if not piece_classes:
            position += max(_measure_separator(text, position, end, True), 1)
            continue
        length = piece_end - position
        if piece_classes & _NOT_HEX or not hex_count:
            hex_start, hex_count, hex_classes, score_at_hex = position, 0, 0, total
        if not piece_classes & _NOT_HEX:
            hex_count, hex_classes = hex_count + length, hex_classes | piece_classes
        is_hex = (length >= _MIN_LENGTH and not piece_classes & _NOT_HEX) or (
            hex_count >= _MIN_HEX_DIGITS and hex_classes & _LETTER != 0
        )
        word_cost = 0 if is_hex else _compute_word_cost(text, position, piece_end, costs)
        score = 0 if is_hex or length == 1 else word_cost - random_cost * length
        if piece_count > 1 and length < _MIN_LENGTH and not classes & _UPPER:
            score = min(score, _MAX_SUFFIX_SCORE * length)
        score += separator_score if position > start and not is_hex and piece_classes != _DIGIT else 0
        if run_score <= 0:
            run_start, run_score, peak = position, 0, 0
        total, run_score = total + score, run_score + score
        is_random = length >= _MIN_LENGTH and (
            word_cost - _RANDOM_COSTS[piece_classes & _ALPHANUMERIC] * length
            > _get_min_score(piece_classes, length)
        )
        is_run = run_score >= max(peak, _MIN_EMBEDDED_SCORE) and piece_end - run_start >= _MIN_LENGTH
        if is_hex or is_random or is_run:
            if last == start:
                first, score_at_first = run_start, total - run_score
                if is_hex:
                    first, score_at_first = hex_start, score_at_hex
            last, score_at_last = piece_end, total
        peak, position = max(peak, run_score), piece_end
    if last > start:
        has_prefix, has_suffix = score_at_first < _MAX_WORDS_SCORE, total - score_at_last < _MAX_WORDS_SCORE
        return first if has_prefix else start, last if has_suffix else end

    length = end - start
    is_token = length >= _MIN_LENGTH and total > _get_min_score(classes, length)
    if length >= _MIN_BASE64_LENGTH and is_mixed_case:
        is_token |= total > (_MIN_SCORE if text[end - 1] == _EQUALS else _MIN_SHORT_SCORE)
    if is_expected and length >= _MIN_EXPECTED_LENGTH:
        is_code = total > _MIN_SCORE and (classes & (_DIGIT | _UPPER) != 0 or length > _MAX_EXTENSION_LENGTH)
        is_number = not classes & _LETTER and piece_count > 0
        has_hex_code = hex_count >= 2 * _MIN_EXPECTED_LENGTH - 2 and hex_classes & _DIGIT != 0
        is_token |= is_code or is_number or has_hex_code or longest_number > _MIN_EXPECTED_LENGTH
    return start, end if is_token else start


@inlined
def _get_min_score(classes: int, length: int) -> int:
    if classes & _ALPHANUMERIC == _LOWER:
        return _MIN_SCORE + _MARGIN_PER_LETTER * (length - _MIN_LENGTH)
    return _MIN_MIXED_CASE_SCORE if classes & _LETTER == _LETTER else _MIN_SCORE


@inlined
def _strip_extension(text: UInt8Array, start: int, end: int) -> int:
    """Return `end`, less a suffix such as `.pdf`."""
    position = end - 1
    while position > max(start, end - _MAX_EXTENSION_LENGTH - 1) and _CLASSES[text[position]] & (
        _LOWER | _DIGIT
    ):
        position -= 1
    has_extension = text[position] == _DOT and position + 2 < end and _CLASSES[text[position + 1]] & _LOWER
    return position if has_extension else end


@inlined
def _compute_word_cost(text: UInt8Array, position: int, end: int, costs: UInt8Array) -> int:
    """Return the cost of letters and digits as numbers and as words in lower, upper or title case."""
    cost = -_RUN_COST
    while position < end:
        start, kind = position, _CLASSES[text[position]] & _ALPHANUMERIC
        if kind == _UPPER and position + 1 < end and _CLASSES[text[position + 1]] & _LOWER:
            kind = _LOWER
        position += 1
        while position < end and _CLASSES[text[position]] & kind:
            if kind == _UPPER and position + 1 < end and _CLASSES[text[position + 1]] & _LOWER:
                break
            position += 1
        length = position - start
        if kind == _DIGIT:
            cost += _RUN_COST + _DIGIT_COST * length
            continue
        word_cost = context = 0
        for index in range(start, position):
            trigram = context * _SYMBOL_COUNT + (text[index] & 31)
            word_cost, context = word_cost + costs[trigram], trigram % (_SYMBOL_COUNT * _SYMBOL_COUNT)
        word_cost += costs[context * _SYMBOL_COUNT]
        if length <= _MAX_ACRONYM_LENGTH:
            word_cost = min(word_cost, _ACRONYM_COST + _LETTER_COST * length)
        cost += _RUN_COST + word_cost
    return cost
