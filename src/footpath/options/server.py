"""The options of `serve`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from footpath.options.declaration import Option, Options
from footpath.options.paths import PathKeywords
from footpath.options.reading import ReadKeywords
from footpath.options.validation import Range


@dataclass(frozen=True, kw_only=True)
class ServerOptions(Options):
    port: Annotated[int, Option("The port to listen on. 0 chooses a free one.", "N", Range(0, 65535))] = 8377
    host: Annotated[
        str, Option("The address to listen on. Any but a loopback address requires a token.", "ADDRESS")
    ] = "127.0.0.1"
    allow_host: Annotated[
        Sequence[str], Option("Also accept this Host header, as behind a proxy. Requires a token.", "NAME")
    ] = ()


class ServerKeywords(ReadKeywords, PathKeywords, total=False):
    port: int
    host: str
    allow_host: Sequence[str]
