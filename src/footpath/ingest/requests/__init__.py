"""Takes parsed lines, and returns request records grouped by client. Nothing here depends on other lines."""
