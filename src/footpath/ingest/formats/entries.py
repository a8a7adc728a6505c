"""The types of the registry's entries: log formats, and the wrappers that other programs put around lines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

# Pairs of a JSON key path, such as `request.uri`, and a field name, in order of precedence.
type KeyMap = tuple[tuple[str, str], ...]
# Takes sample lines and the visitor key, and returns a template for the lines or None.
type TemplateInferrer = Callable[[Sequence[str], str], str | None]


class Escape(NamedTuple):
    """A byte sequence that a server writes for one byte, in one field."""

    field_name: str
    sequence: bytes  # At most 8 bytes.
    byte: bytes


@dataclass(frozen=True, kw_only=True, eq=False)
class LogFormat:
    """Everything that is specific to one server's or service's logs, which may be text, JSON, logfmt or W3C."""

    name: str  # The value of `--format`.
    aliases: tuple[str, ...] = ()

    # A regular expression. If any sample line contains a match, the file is parsed by this entry alone.
    # Entries without a signature are tried together on all other files, so one file may mix them.
    signature: str = ""

    # Text: the syntax is in `parsing.templates`. `--format NAME` selects these and turns detection off. For
    # an entry without templates, the lines are still detected.
    templates: tuple[str, ...] = ()
    infer_template: TemplateInferrer | None = None  # For a format whose columns vary between servers.

    # JSON: a field takes its value from `json_keys`, else from a request header, else from the fallback keys.
    json_keys: KeyMap = ()
    json_header_prefixes: tuple[str, ...] = ()  # Each precedes a request header's name in a key path.
    json_fallback_keys: KeyMap = ()
    # Keys that mean something else in other formats. They apply if a sample line matches `json_marker`.
    json_marker: str = ""
    json_marked_keys: KeyMap = ()
    # Whether the keys of the entries without a signature follow, for a format whose users choose keys.
    has_default_keys: bool = False

    logfmt_keys: KeyMap = ()

    # W3C, where a `#Fields` line names the columns. Column names are in lower case.
    w3c_signature: str = ""  # The column that identifies this format.
    w3c_columns: Mapping[str, str] = field(default_factory=dict)  # The field name for each column.
    w3c_superseded_columns: Mapping[str, str] = field(
        default_factory=dict
    )  # Key is unused if value is present.
    w3c_separator: str = " "
    follows_headers: bool = False  # Whether a `#Fields` line overrides `templates`.

    # The quirks of the values. They apply to the files that this entry's signature or templates identify.
    escapes: tuple[Escape, ...] = ()
    has_local_time: bool = False  # Whether times have no offset and are in the `--timezone` zone.
    has_other_messages: bool = False  # Whether lines that are not requests are expected, as they are in JSON.
    requires_status: bool = False  # Whether a JSON or logfmt line without a status is another message.
    has_dash_for_empty_query: bool = False  # Whether a dash ends each target that has no query.


class LinePrefix(NamedTuple):
    """Text that a log collector puts before each line."""

    name: str
    pattern: str  # A regular expression that matches the whole prefix.
    template: str  # Skips the prefix.


class JsonEnvelope(NamedTuple):
    """A JSON object in which a log collector puts each line."""

    name: str
    signature: str  # A regular expression that most sample lines contain.
    message_key: str  # The key path of the line.


class LineQuoting(NamedTuple):
    """The quotes that an export puts around each whole line."""

    name: str
    pattern: str  # A regular expression that matches such a line.
    doubles_quotes: bool  # Otherwise it has JSON's escapes.


def prefix_keys(keys: KeyMap, *prefixes: str) -> KeyMap:
    """Return `keys` with each of `prefixes` before each key path."""
    return tuple((prefix + path, field_name) for prefix in prefixes for path, field_name in keys)


def build_key_map(**key_paths: str) -> KeyMap:
    """Return a key map from arguments such as `client="remote_addr ip"`: a field name and its key paths."""
    return tuple((path, field_name) for field_name, paths in key_paths.items() for path in paths.split())
