"""Stores: directories of cleaned views that logs are appended to, and that any command can read."""
