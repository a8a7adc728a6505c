"""Measures logs that exceed the memory budget, and runs on a Dask cluster."""

import filecmp

from distributed import Client, LocalCluster

from bench.logs import GB, LOG_GENERATORS
from bench.publish import publish_table
from bench.speed.runs import (
    OUTPUT_PATH,
    build_command,
    format_measurement,
    format_ratio,
    format_seconds,
    get_log_flags,
    use_temporary_log,
)
from bench.timing import measure_command

MEMORY_FLAGS = ("--memory", "1GB")


def measure_equivalent_commands(first, second):
    """Run two commands, which must write the same bytes, and return their measurements."""
    runs = [measure_command(first)]
    expected = OUTPUT_PATH.replace(OUTPUT_PATH.with_suffix(".expected"))
    runs.append(measure_command(second))
    if not filecmp.cmp(expected, OUTPUT_PATH, shallow=False):
        raise AssertionError(f"the outputs of {first} and {second} differ")
    return runs


def measure_memory_budget(kind, gigabytes):
    with use_temporary_log(LOG_GENERATORS[kind](gigabytes * GB)) as log:
        visits = build_command("visits", log, *get_log_flags(kind))
        default_run, bounded_run = measure_equivalent_commands(visits, [*visits, *MEMORY_FLAGS])
    rate = f"{bounded_run.seconds / gigabytes:.1f} s"
    return (
        kind,
        f"{gigabytes} GB",
        format_measurement(default_run),
        format_measurement(bounded_run),
        format_ratio(bounded_run, default_run),
        rate,
    )


def benchmark_memory():
    sizes = {"wordpress": (8,), "IPv6": (2, 8, 20), "wide": (8,), "one visit": (3,)}
    rows = [measure_memory_budget(kind, size) for kind in sizes for size in sizes[kind]]
    header = ["log", "size", "default budget", "`--memory 1GB`", "ratio", "for each GB"]
    publish_table("scale.md", "memory", header, rows)


def get_sent_bytes(dask_worker):
    """Return the bytes that a worker has sent, to other workers and towards the client."""
    return dask_worker.transfer_outgoing_bytes_total


def measure_cluster(kind, gigabytes=4):
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with use_temporary_log(LOG_GENERATORS[kind](gigabytes * GB)) as log, cluster, Client(cluster) as client:
        cluster_command = build_command("visits", log, "--cluster", cluster.scheduler_address)
        measure_command(cluster_command)  # Warm-up: the workers load their kernels.
        initial_bytes = sum(client.run(get_sent_bytes).values())
        local_run, cluster_run = measure_equivalent_commands(build_command("visits", log), cluster_command)
        sent_bytes = sum(client.run(get_sent_bytes).values()) - initial_bytes
    sent_fraction = f"{sent_bytes / gigabytes / GB:.1%}"
    return (
        kind,
        f"{gigabytes} GB",
        format_seconds(local_run),
        format_measurement(cluster_run),
        format_ratio(cluster_run, local_run),
        sent_fraction,
    )


def benchmark_cluster():
    header = ["log", "size", "local", "two workers, and the client's memory", "ratio", "bytes moved ÷ log"]
    publish_table("scale.md", "cluster", header, map(measure_cluster, ("wordpress", "IPv6", "wide")))
