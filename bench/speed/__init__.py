"""The speed and memory benchmarks behind docs/speed.md and docs/scale.md."""
