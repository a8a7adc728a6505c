"""Reads randomly mutated lines with bounds checks on. Set FOOTPATH_FUZZ_ROUNDS=500 for a long run."""

import json
import os
import random
from contextlib import suppress

import pytest

import footpath
from tests.ingest.formats.examples import FORMAT_NAMES, WRAPPERS, render_log

ROUND_COUNT = int(os.environ.get("FOOTPATH_FUZZ_ROUNDS", "2"))
SYNTAX_TOKENS = [bytes([byte]) for byte in b'"\\ []{}:,?/-%\0\xff\t\r']
SYNTAX_TOKENS += [
    b"\\u",
    b"\\ud83d",
    b'\\"',
    b"://",
    b"#Fields: ",
    b"\n",
    b"9" * 30,
    b"${",
    b"%25",
    b"=",
    b";",
    b".",
]
LOGS = {name: render_log(name) for name in FORMAT_NAMES}


def mutate_line(line, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(line) + 1)
        end = rng.choice([start, start + 1, start + rng.randrange(40), len(line)])
        line = line[:start] + rng.choice([b"", rng.choice(SYNTAX_TOKENS), rng.randbytes(2)]) + line[end:]
    return line


@pytest.mark.slow
@pytest.mark.parametrize("name", LOGS)
def test_mutated_lines_are_all_counted(read, name):
    for seed in range(ROUND_COUNT):
        rng = random.Random(f"{name} {seed}")
        wrap_line = rng.choice(list(WRAPPERS.values())) if seed % 2 else WRAPPERS["bare"]
        lines = [wrap_line(line).encode() for line in LOGS[name]]
        mutated_lines = [mutate_line(rng.choice(lines[1:]), rng) for _ in range(500)]
        content = b"\n".join(lines * 100 + mutated_lines) + b"x"
        result = read(content, keep_addresses=True, visitor=rng.choice(["address+agent", "address"]))
        assert result.clickstream.drop_counts.lines == content.count(b"\n") + 1
        for _ in range(2):  # Now the mutations are in the lines from which the format is detected.
            content = b"\n".join(mutate_line(line, rng) for line in lines)
            with suppress(footpath.InputError):
                read(content, visitor=rng.choice(["address", "cookie:id"]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["json: front door", "json: app service with a string", "json: vercel"])
def test_mutated_json_documents(read, name):
    for seed in range(10 * ROUND_COUNT):
        rng = random.Random(f"{name} {seed}")
        records = list(map(json.loads, LOGS[name])) * rng.choice([1, 20])
        content = json.dumps(
            rng.choice([records, {"records": records}]), indent=rng.choice([None, 1])
        ).encode()
        start = rng.randrange(len(content))
        with suppress(footpath.InputError):
            read(content[:start] + mutate_line(content[start:], rng))
