"""Usage: python -m bench.speed [BENCHMARK...]. The default is all of them, which takes over an hour."""

import sys

from bench.speed import commands, formats, peers, scale, start

BENCHMARKS = {
    "peers": peers.main,
    "start": start.main,
    "formats": formats.main,
    "commands": commands.main,
    "retentioneering": commands.compare_with_retentioneering,
    "memory": scale.benchmark_memory,
    "cluster": scale.benchmark_cluster,
}

for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
