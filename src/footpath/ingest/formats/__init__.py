"""Takes the first lines of a file or a `--format` value, and returns the `Layout` that parses the file.

`registry` and `hosting` list the formats. A new format changes one of them, and no other module.
"""
