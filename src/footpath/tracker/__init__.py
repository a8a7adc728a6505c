"""The tracking script: `install` writes it, and `reader` turns its logged requests into views and parents.

Requests have the script's format or the "thesis format", that of the tracker in the thesis (docs/tracker.md).
"""
