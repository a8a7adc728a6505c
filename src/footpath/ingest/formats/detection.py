"""Detects a file's layout from its first bytes and from `--format`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from footpath.ingest.formats import registry
from footpath.ingest.formats.directives import parse_directive
from footpath.ingest.formats.entries import KeyMap, LogFormat
from footpath.ingest.formats.key_inference import InferredKeys, infer_json_keys
from footpath.ingest.formats.layouts import Layout, apply_fields_header, find_fields_header
from footpath.ingest.formats.samples import REQUEST_MARKER, build_batch, count_parsed_lines, select_sample
from footpath.ingest.parsing.fields import AUXILIARY_COLUMNS, FIELD_NAMES
from footpath.options.reading import ReadOptions, parse_column_names
from footpath.runtime.errors import ChoiceError

_HEADER_SEARCH_SIZE = 4096  # A `#Fields` line starts this early.
_PROBE_STRIDE = 5  # A pattern that most sample lines must match is first tried on these few.
_PLAIN_COMBINED_LINE = re.compile(
    rb'(?:[\d.]+|[23][0-9a-f]{3}:[0-9a-f:]+) - \S+ \[[^\]]+\] "[^"]*" \d+ \S+ "[^"]*" "[^"]*"\r?'
)
_LOGFMT_LINE = re.compile(r'(?:^| )[\w.@-]+=(?:"[^"]*"|\S*)(?: [\w.@-]+=(?:"[^"]*"|\S*)){2}')
_COLUMN_SYNONYMS = {"page": "target", "visitor": "client", "address": "client"}
# An array, a batch, an indented object, or objects with nothing between them.
_JSON_DOCUMENT = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*(?:\]\s*\[\s*)*\{|\{\s*"(?P<batch_key>%b)"\s*:\s*\[|\{[ \r]*\n|\{"[^\n]*?\}\{")'
    % "|".join(registry.JSON_BATCH_KEYS).encode()
)


def detect_layout(head: bytes, options: ReadOptions) -> Layout:
    """Return the most likely layout of a file that starts with `head`. Parsing shows whether it fits."""
    explicit_format = _resolve_format_option(options.format) if options.format else None
    header = None
    if not explicit_format or explicit_format.follows_headers:
        header = find_fields_header(head, 0, min(len(head), _HEADER_SEARCH_SIZE))
    sample = select_sample(head)
    if not (explicit_format or header) and all(map(_PLAIN_COMBINED_LINE.fullmatch, sample)):
        # The most common case needs no inference, which matters in a directory of many small files.
        return Layout(options.visitor, tuple(_collect_templates(_list_default_formats())))

    def iter_layouts(wrapper: Layout) -> Iterator[Layout]:
        layout, messages = _strip_prefixes(wrapper, _unwrap_sample(wrapper, sample))
        if header:
            yield apply_fields_header(layout, header[1])
        elif not explicit_format:
            yield from _iter_detected_layouts(layout, messages, options)
        elif explicit_format.json_keys and (not explicit_format.templates or _is_json(messages)):
            yield _build_json_layout(layout, explicit_format, messages, options)
        else:
            yield _build_text_layout(layout, _collect_templates([explicit_format]), messages)

    candidates = list(iter_layouts(Layout(options.visitor)))
    if wrapped := [layout for wrapper in _iter_wrappers(sample, options) for layout in iter_layouts(wrapper)]:
        # An object that has a request's fields is not an envelope, even if it also has the original line.
        candidates = [layout for layout in candidates if layout.is_json] + wrapped
    if len(candidates) == 1:
        return candidates[0]
    counts = [count_parsed_lines(layout, sample) for layout in candidates]
    return candidates[counts.index(max(counts))]


def detect_json_document(head: bytes) -> str | None:
    """Return None unless `head` is JSON without one record on each line. Then return its batch key, or ""."""
    match = _JSON_DOCUMENT.match(head)
    return (match["batch_key"] or b"").decode() if match else None


def _resolve_format_option(value: str) -> LogFormat | None:
    """Return the format that `--format value` selects, or None if it names an entry without templates."""
    if "%" in value or "$" in value:
        return parse_directive(value)
    formats_by_name = {name: entry for entry in registry.LOG_FORMATS for name in (entry.name, *entry.aliases)}
    log_format = formats_by_name.get(value.strip().lower())
    if not log_format:
        raise ChoiceError("format", value, (*formats_by_name, "or a LogFormat or log_format line"))
    return log_format if log_format.templates else None


def _list_default_formats() -> tuple[LogFormat, ...]:
    return tuple(entry for entry in registry.LOG_FORMATS if not entry.signature)


def _iter_wrappers(sample: Sequence[bytes], options: ReadOptions) -> Iterator[Layout]:
    """Yield a layout without fields for each envelope and each quoting that most of `sample` may have."""
    lines = [line.decode("latin-1").strip() for line in sample]

    def matches_most_lines(pattern: str) -> bool:
        return 2 * sum(map(bool, map(re.compile(pattern).search, lines))) > len(lines)

    if matches_most_lines(r'\A[^"{]*\{\s*"'):
        for envelope in registry.JSON_ENVELOPES:
            if matches_most_lines(envelope.signature):
                yield Layout(options.visitor, envelope_key=envelope.message_key, has_other_messages=True)
    for quoting in registry.LINE_QUOTINGS:
        if matches_most_lines(rf"\A(?:{quoting.pattern})"):
            yield Layout(options.visitor, line_quoting=quoting, has_other_messages=True)


def _unwrap_sample(wrapper: Layout, sample: Sequence[bytes]) -> list[str]:
    """Return the decoded lines inside `wrapper` that resemble requests."""
    if not (wrapper.envelope_key or wrapper.line_quoting):
        return [line.decode("latin-1").strip() for line in sample]
    text, lines, line_count = batch = build_batch(sample)
    wrapper.unwrap_lines(*batch)
    messages = (text[start:end].tobytes() for start, end in lines.content[:line_count])
    return [message.decode("latin-1").strip() for message in messages if REQUEST_MARKER.search(message)]


def _strip_prefixes(layout: Layout, sample: list[str]) -> tuple[Layout, list[str]]:
    """Add the prefixes that most lines have to `layout`. Also return the rest of each line that has them."""
    for prefix in () if _is_json(sample) else registry.LINE_PREFIXES:
        pattern = re.compile(prefix.pattern)
        if not any(map(pattern.match, sample[::_PROBE_STRIDE])):
            continue
        remainders = [line[match.end() :] for line in sample if (match := pattern.match(line))]
        if 2 * len(remainders) > len(sample):
            template, sample = layout.prefix_template + prefix.template, remainders
            layout = replace(layout, prefix_template=template, has_other_messages=True)
    return layout, sample


def _is_json(sample: Sequence[str]) -> bool:
    return 2 * sum(line.startswith("{") for line in sample) > len(sample)


def _select_distinct_shapes(sample: Sequence[str]) -> list[str]:
    """Return one line for each number of quotes and pairs. Few lines keep a directory of many small files fast."""
    return list({(line.count('"'), line.count("=") // 4): line for line in sample}.values())


def _iter_detected_layouts(layout: Layout, sample: list[str], options: ReadOptions) -> Iterator[Layout]:
    """Yield `layout` with each format that `sample` may have, the most specific first."""
    is_json = _is_json(sample)
    identified_format = _match_signature(_select_distinct_shapes(sample), is_json)
    if is_json:
        yield _build_json_layout(layout, identified_format, sample, options)
    elif identified_format and identified_format.logfmt_keys:
        layout = layout.apply_quirks(identified_format)
        yield replace(layout, keys=identified_format.logfmt_keys, has_other_messages=True)
    else:
        formats = (identified_format,) if identified_format else _list_default_formats()
        candidates = _infer_templates(formats, sample, options.visitor) | _collect_templates(formats)
        yield _build_text_layout(layout, candidates, sample)
        if any(line.count("=") > 2 and _LOGFMT_LINE.search(line) for line in sample[::_PROBE_STRIDE]):
            keys = (*_parse_column_keys(options), *_merge_json_keys(_list_default_formats()))
            yield replace(layout, keys=keys, has_other_messages=True, requires_status=True)


def _match_signature(sample: Sequence[str], is_json: bool) -> LogFormat | None:
    """Return the first format that can parse JSON or text, as `is_json` says, and whose signature is found."""
    for entry in registry.LOG_FORMATS:
        is_candidate = entry.signature and (
            entry.json_keys if is_json else entry.templates or entry.logfmt_keys
        )
        if is_candidate and any(map(re.compile(entry.signature).search, sample)):
            return entry
    return None


def _collect_templates(formats: Sequence[LogFormat]) -> dict[str, LogFormat]:
    """Return the templates of `formats` in order, each with its format."""
    return {template: entry for entry in formats for template in entry.templates}


def _infer_templates(
    formats: Sequence[LogFormat], sample: list[str], visitor_key: str
) -> dict[str, LogFormat]:
    """Return the templates that `formats` infer from `sample`, each with its format."""
    return {
        template: entry
        for entry in formats
        if entry.infer_template and (template := entry.infer_template(sample, visitor_key))
    }


def _build_text_layout(layout: Layout, candidates: dict[str, LogFormat], sample: Sequence[str]) -> Layout:
    """Add the templates in `candidates` to `layout`. The best for `sample` is first, and decides the quirks."""
    templates = tuple(candidates)
    batch = build_batch([line.encode("latin-1") for line in sample])
    best_template = templates[Layout(layout.visitor_key, templates).match_templates(*batch).argmax()]
    templates = (best_template, *(template for template in templates if template != best_template))
    if layout.prefix_template:  # Some lines may lack the prefix.
        templates = (*(layout.prefix_template + template for template in templates), *templates)
    return replace(layout.apply_quirks(candidates[best_template]), templates=templates)


def _build_json_layout(
    layout: Layout, log_format: LogFormat | None, sample: Sequence[str], options: ReadOptions
) -> Layout:
    """Add the keys of `--columns`, then inferred ones, then those of `log_format` or the default formats."""
    formats: tuple[LogFormat, ...] = ()
    if log_format:
        layout, formats = layout.apply_quirks(log_format), (log_format,)
    if not log_format or log_format.has_default_keys:
        formats += _list_default_formats()
    column_keys, known_keys = _parse_column_keys(options), _merge_json_keys(formats)
    for entry in formats:
        if entry.json_marked_keys and any(map(re.compile(entry.json_marker).search, sample)):
            known_keys += entry.json_marked_keys
    inferred = InferredKeys((), has_status=True)
    if not log_format or log_format.has_default_keys:
        inferred = infer_json_keys(_select_distinct_shapes(sample), (*column_keys, *known_keys))
        if inferred.keys or not inferred.has_status:
            inferred = infer_json_keys(sample, (*column_keys, *known_keys))
    return replace(
        layout,
        keys=(*column_keys, *inferred.keys, *known_keys),
        is_json=True,
        is_request_log=inferred.has_status,
        follows_headers=False,
        has_other_messages=True,
    )


@lru_cache(16)
def _merge_json_keys(formats: tuple[LogFormat, ...]) -> KeyMap:
    """Return the JSON keys of `formats` in order of precedence."""
    header_prefixes = [prefix for entry in formats for prefix in entry.json_header_prefixes]
    header_keys = (
        (prefix + header_name, field_name)
        for header, field_name in registry.REQUEST_HEADERS.items()
        for header_name in (header, header.replace("-", "_"))
        for prefix in header_prefixes
    )
    return (
        *(key for entry in formats for key in entry.json_keys),
        *header_keys,
        *(key for entry in formats for key in entry.json_fallback_keys),
    )


def _parse_column_keys(options: ReadOptions) -> KeyMap:
    """Return the JSON keys that `--columns` assigns to fields."""
    keys = []
    for column, key_path in parse_column_names(options.columns).items():
        field_name = _COLUMN_SYNONYMS.get(column, column)
        if field_name in FIELD_NAMES:
            keys.append((key_path, field_name))
        elif field_name not in AUXILIARY_COLUMNS:
            raise ChoiceError("field in --columns", field_name, FIELD_NAMES)
    return tuple(keys)
