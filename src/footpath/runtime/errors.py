"""The exceptions that footpath raises. The command line turns each into a message and an exit status."""

import re
from collections.abc import Iterable


class FootpathError(Exception):
    """The base class of errors caused by the input or by the caller."""


class UsageError(FootpathError, ValueError):
    """An option has a value that cannot be used."""


class ChoiceError(UsageError):
    """A value is not one of the valid `choices`."""

    def __init__(self, what: str, given: str, choices: Iterable[str]) -> None:
        self.what, self.given, self.choices = what, given, list(choices)
        super().__init__(what, given, self.choices)

    def __str__(self) -> str:
        return f"unknown {self.what} {self.given!r}; choose from {', '.join(self.choices)}"


class InputError(FootpathError):
    """A file or table cannot be used."""

    def __init__(self, source: str, cause: str, line: int | None = None) -> None:
        self.source, self.cause, self.line = source, cause, line
        super().__init__(source, cause, line)

    def __str__(self) -> str:
        location = self.source if self.line is None else f"{self.source}, line {self.line}"
        # The URL of a remote input may hold a password or a signature.
        message = re.sub(r"://[^/\s]*@", "://", f"{location}: {self.cause}")
        return re.sub(r"(://[^\s?]*\?)[^\s=]*=\S*[^\s:,'\"]", r"\1*", message)


class LimitError(FootpathError):
    """A result would exceed a size limit."""

    def __init__(self, what: str, limit: int, advice: str) -> None:
        self.what, self.limit, self.advice = what, limit, advice
        super().__init__(what, limit, advice)

    def __str__(self) -> str:
        return f"{self.what}, which is over the limit of {self.limit:,}. {self.advice}"
