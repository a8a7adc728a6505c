"""The fields of a request. A field's constant is its index in `LineBatch.bounds`; templates use its name."""

from footpath.model.columns import OPTIONAL_FIELD_NAMES

(
    SKIPPED,  # Receives the values that are not used.
    EMPTY,  # Is never set.
    CLIENT,
    CLIENT_AND_PORT,  # Always ends in a port, which `CLIENT` could not distinguish from an IPv6 group.
    FORWARDED,  # The X-Forwarded-For header, or an equivalent.
    VISITOR_KEY,  # The user name or cookie that `--visitor` selects.
    COOKIES,
    DATE,
    TIME,
    REQUEST,  # The request line: method, target and protocol.
    METHOD,
    TARGET,
    QUERY,
    STATUS,
    SIZE,  # Of the response body, in bytes.
    HOST,
    REFERRER,
    REFERRER_HOST,
    AGENT,
    PURPOSE,  # The Sec-Purpose or Purpose header.
    CONTENT,  # The Sec-Fetch-Dest header, or the response's Content-Type.
    _FIRST_OPTIONAL_FIELD,
) = range(22)
# A JSON string that holds an object with further keys. JSON has no other use for this index.
EMBEDDED_OBJECT = REFERRER_HOST
FIELD_COUNT = _FIRST_OPTIONAL_FIELD + len(OPTIONAL_FIELD_NAMES)
OPTIONAL_FIELDS = list(range(_FIRST_OPTIONAL_FIELD, FIELD_COUNT))  # By index in `OPTIONAL_FIELD_NAMES`.

_FIELD_BY_NAME = {
    "client": CLIENT,
    "client_and_port": CLIENT_AND_PORT,
    "forwarded": FORWARDED,
    "date": DATE,
    "time": TIME,
    "request": REQUEST,
    "method": METHOD,
    "target": TARGET,
    "query": QUERY,
    "status": STATUS,
    "size": SIZE,
    "host": HOST,
    "referrer": REFERRER,
    "agent": AGENT,
    "purpose": PURPOSE,
    "content": CONTENT,
    "embedded": EMBEDDED_OBJECT,
}
if _reserved_names := _FIELD_BY_NAME.keys() & set(OPTIONAL_FIELD_NAMES):
    raise ValueError(f"OPTIONAL_FIELD_NAMES reuses the names of fixed fields: {sorted(_reserved_names)}")
_FIELD_BY_NAME |= dict(zip(OPTIONAL_FIELD_NAMES, OPTIONAL_FIELDS, strict=True))

FIELD_NAMES = (*_FIELD_BY_NAME, "user", "cookies")
# The names in `--columns` that apply to tables only.
AUXILIARY_COLUMNS = ("source", "target", "view", "parent", "visit", "returns_to")
COOKIE_PREFIX = "cookie:"  # Precedes a cookie's name, in `--visitor` and in field names.


def get_field_index(name: str, visitor_key: str) -> int:
    """Return the index of the field `name`. Users and cookies are skipped unless `visitor_key` selects them."""
    if name.lower() == visitor_key.lower():
        return VISITOR_KEY
    if name == "cookies" and get_cookie_name(visitor_key):
        return COOKIES
    return _FIELD_BY_NAME.get(name, SKIPPED)


def get_cookie_name(visitor_key: str) -> str:
    """Return the name of the cookie that `visitor_key` selects, or an empty string if it selects none."""
    return visitor_key.partition(COOKIE_PREFIX)[2]
