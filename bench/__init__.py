"""Benchmarks of speed and accuracy. Each runs as `python -m bench.NAME` and updates docs/."""
