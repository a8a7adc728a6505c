"""Options, declared once for the library and the command line, and validated when they are constructed.

Nothing here imports a heavy library until a value is validated, so that `--help` stays fast.
"""

from footpath.options.declaration import Table, build_options

__all__ = ["Table", "build_options"]
