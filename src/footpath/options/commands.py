"""Marks a method of `Traffic` as a command. The command line derives the flags from its signature."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from footpath.options.declaration import validate_arguments

type Arguments = Mapping[str, Any]  # Only those that the user gave.


@dataclass(frozen=True)
class TableCommand:
    """A decorator for a method that returns a data frame, which the command prints or writes to `-o`."""

    help: str
    empty_notice: str | Callable[[Arguments], str] | None = None  # Logged if the table has no rows.
    list_separator: str = " > "  # Between the pages of a list on a terminal.
    check: Callable[[Arguments], None] | None = None  # Of several arguments together, before logs are read.
    hidden_columns: Callable[[Arguments], list[str]] | None = None  # On a terminal, so that the others fit.

    def __call__[**Parameters, Result](
        self, method: Callable[Parameters, Result]
    ) -> Callable[Parameters, Result]:
        """Return `method` with its arguments validated, and with this object as `table_command`."""
        validated_method = validate_arguments(method)
        vars(validated_method)["table_command"] = self
        return validated_method


def find_table_commands(owner: type) -> dict[str, tuple[Callable[..., Any], TableCommand]]:
    """Return each marked method of `owner`, with its `TableCommand`, by command name."""
    return {
        name.replace("_", "-"): (method, method.table_command)
        for name, method in vars(owner).items()
        if hasattr(method, "table_command")
    }
