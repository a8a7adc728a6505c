"""`Layout`: a log format as detected in one file, with the wrappers around its lines."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from footpath.ingest.formats import registry
from footpath.ingest.formats.entries import Escape, KeyMap, LineQuoting, LogFormat
from footpath.ingest.parsing import fields
from footpath.ingest.parsing.escapes import replace_sequence, unescape_lines
from footpath.ingest.parsing.json_scanner import scan_json
from footpath.ingest.parsing.key_tables import build_key_table
from footpath.ingest.parsing.lines import LineBatch
from footpath.ingest.parsing.logfmt_scanner import scan_logfmt
from footpath.ingest.parsing.templates import CompiledTemplates, compile_templates, format_placeholder
from footpath.ingest.parsing.text_scanner import scan_text
from footpath.ingest.parsing.values import LineValues, ParserOptions, parse_values
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.intrinsics import pack_word

# In a JSON envelope, a tab is escaped as `\t`.
_FIELDS_HEADER = re.compile(rb"Fields:((?:[ \t]|\\t)(?:[\w()\- \t.:]|\\t)*)")
_GENERIC_W3C = LogFormat(name="w3c")


@dataclass(frozen=True)
class Layout:
    """The configuration of the parser for one file. `LogFormat` describes the quirks."""

    visitor_key: str
    templates: tuple[str, ...] = ()  # For text. Each line is parsed by the first that matches.
    keys: KeyMap = ()  # For JSON and logfmt.
    is_json: bool = False
    is_request_log: bool = False  # Whether JSON lines have a status, and so are not a table of views.
    prefix_template: str = ""  # Skips the line prefixes. `templates` include it.
    envelope_key: str = ""  # The key path of each line in its JSON envelope, if lines have one.
    line_quoting: LineQuoting | None = None
    follows_headers: bool = False
    escapes: tuple[Escape, ...] = ()
    has_local_time: bool = False
    has_other_messages: bool = False
    requires_status: bool = False
    has_dash_for_empty_query: bool = False

    def apply_quirks(self, log_format: LogFormat) -> Layout:
        """Return a copy that has the quirks of `log_format`."""
        return replace(
            self,
            follows_headers=log_format.follows_headers,
            escapes=log_format.escapes,
            has_local_time=log_format.has_local_time,
            has_other_messages=self.has_other_messages or log_format.has_other_messages,
            requires_status=log_format.requires_status,
            has_dash_for_empty_query=log_format.has_dash_for_empty_query,
        )

    def parse_lines(
        self, text: UInt8Array, lines: LineBatch, line_count: int, values: LineValues, line_counts: Int64Array
    ) -> int:
        """Parse `line_count` lines into `lines` and `values`, and add to `line_counts`. `text` is modified.

        Return the index of the first unreadable line, or -1.
        """
        self.scan_lines(text, lines, line_count)
        for field_name, sequence, byte in self.escapes:
            field = fields.get_field_index(field_name, self.visitor_key)
            replace_sequence(text, lines, line_count, field, pack_word(sequence), len(sequence), byte[0])
        return parse_values(text, lines, line_count, self._parser_options, values, line_counts)

    def scan_lines(self, text: UInt8Array, lines: LineBatch, line_count: int) -> None:
        """Set the field bounds of `line_count` lines."""
        self.unwrap_lines(text, lines, line_count)
        if self.keys:
            (scan_json if self.is_json else scan_logfmt)(text, lines, line_count, self._key_table)
        else:
            self.match_templates(text, lines, line_count)

    def unwrap_lines(self, text: UInt8Array, lines: LineBatch, line_count: int) -> None:
        """Set the content of each line to the unescaped text inside its envelope or its quotes."""
        # The `request` field only holds the bounds until they are copied.
        content, inner = lines.content[:line_count], lines.bounds[:line_count, fields.REQUEST]
        if self.envelope_key:
            inner[:] = 0
            scan_json(text, lines, line_count, _compile_keys(((self.envelope_key, "request"),), ""))
            content[:] = inner
        elif self.line_quoting:
            is_quoted = (text[content[:, 0]] == ord('"')) & (content[:, 1] - content[:, 0] > 1)
            content += np.outer(is_quoted, (1, -1)).astype(np.int32)
            if self.line_quoting.doubles_quotes:
                inner[:] = content
                replace_sequence(text, lines, line_count, fields.REQUEST, pack_word(b'""'), 2, ord('"'))
                content[:] = inner
            else:
                unescape_lines(text, lines, line_count)

    def match_templates(self, text: UInt8Array, lines: LineBatch, line_count: int) -> Int32Array:
        """Set the field bounds of `line_count` lines. Return how many lines each template matched."""
        steps, first_steps = _compile_templates(self.templates, self.visitor_key)
        match_counts = np.zeros(len(steps), np.int32)
        scan_text(text, lines, line_count, steps, match_counts)
        return match_counts[first_steps]

    def has_field(self, name: str) -> bool:
        """Return whether a JSON key, or the template that best fits the file, provides the field `name`."""
        field = fields.get_field_index(name, self.visitor_key)
        if self.keys:
            return field != fields.SKIPPED and any(field_name == name for _, field_name in self.keys)
        return field != fields.SKIPPED and field in self._template_fields

    def has_visitor_key(self) -> bool:
        """Return whether lines may have the user name or cookie that identifies visitors."""
        return bool(self.keys) or bool(self._template_fields & {fields.VISITOR_KEY, fields.COOKIES})

    @cached_property
    def _template_fields(self) -> set[int]:
        return set(_compile_templates(self.templates[:1], self.visitor_key).steps["field"].tolist())

    @cached_property
    def _key_table(self) -> RecordArray:
        return _compile_keys(self.keys, self.visitor_key)

    @cached_property
    def _parser_options(self) -> ParserOptions:
        cookie_name = np.array(bytearray(fields.get_cookie_name(self.visitor_key).encode()), np.uint8)
        return ParserOptions(
            cookie_name=cookie_name,
            has_other_messages=self.has_other_messages,
            has_keys=bool(self.keys),
            has_agent_key=bool(self.keys) and self.has_field("agent"),
            requires_status=self.requires_status,
            has_dash_for_empty_query=self.has_dash_for_empty_query,
        )


def find_fields_header(text: bytes | bytearray, position: int, end: int) -> tuple[int, str] | None:
    """Return the start and the column names of the first `#Fields` line in `text[position:end]`, or None.

    The line may have a prefix or an envelope.
    """
    while position := text.find(b"#", position, end) + 1:
        if (match := _FIELDS_HEADER.match(text, position, end)) and b"time" in match[1]:
            return text.rfind(b"\n", 0, position) + 1, match[1].decode().replace("\\t", "\t").strip()
    return None


@lru_cache(64)
def apply_fields_header(layout: Layout, header: str) -> Layout:
    """Return `layout` with the columns that `header`, the rest of a `#Fields` line, names."""
    columns = header.lower().split()
    log_format = next(
        (entry for entry in registry.LOG_FORMATS if entry.w3c_signature in columns), _GENERIC_W3C
    )
    placeholders = [format_placeholder(name) for name in _map_w3c_columns(columns, log_format)]
    separators = "\t " if "\t" in (log_format.w3c_separator + header) else " \t"  # The likelier one is first.
    templates = [separator.join(placeholders) + separator for separator in separators]
    templates += registry.W3C_FALLBACK_TEMPLATES
    has_local_column = registry.W3C_LOCAL_TIME_COLUMN in columns and "time" not in columns
    return replace(
        layout.apply_quirks(log_format),
        templates=tuple(layout.prefix_template + template for template in templates),
        follows_headers=True,
        has_local_time=log_format.has_local_time or has_local_column,
    )


def _map_w3c_columns(columns: list[str], file_format: LogFormat) -> list[str]:
    """Return the field name for each of `columns`: `_` if it is unused. The first for a field is preferred."""
    column_fields: dict[str, str] = {}
    superseded_by: dict[str, str] = {}
    for log_format in reversed((file_format, *registry.LOG_FORMATS)):  # Earlier entries take precedence.
        column_fields |= log_format.w3c_columns
        superseded_by |= log_format.w3c_superseded_columns
    names: list[str] = []
    for column in columns:
        header_name = column.removeprefix("cs(").removesuffix(")")
        name = column_fields.get(column) or registry.REQUEST_HEADERS.get(header_name, "_")
        if superseded_by.get(column) in columns:
            name = "_"
        names.append(f"?{name}" if name in names else name)
    return names


# A directory may hold thousands of files with equal layouts, so compilation is cached by value.
@lru_cache(256)
def _compile_templates(templates: tuple[str, ...], visitor_key: str) -> CompiledTemplates:
    return compile_templates(templates, visitor_key)


@lru_cache(16)
def _compile_keys(json_keys: KeyMap, visitor_key: str) -> RecordArray:
    return build_key_table([(path, fields.get_field_index(name, visitor_key)) for path, name in json_keys])
