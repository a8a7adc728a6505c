"""Kernels that take blocks of log text, and return each line's time, status, method and string IDs.

In order: `lines` finds the lines; `text_scanner`, `json_scanner` or `logfmt_scanner` finds the bounds of
their fields; `values` parses the numeric fields and trims the string fields; `interning`
assigns IDs to the strings.
"""
