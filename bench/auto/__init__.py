"""Benchmarks of `auto`, which write docs/auto.md: `python -m bench.auto.accuracy` and `.speed`."""
