"""A store skips exactly the lines that it holds, and refuses a log if it cannot determine them."""

import gzip
import json
import random
import shutil

import pytest

import footpath
from footpath.store import append
from tests.logs import make_line

HEALTH_CHECKS = [make_line("/health", time, "10.0.0.1", agent="ELB-HealthChecker/2.0") for time in (0, 1)]
LINES = [make_line(f"/page/{index:03}", 60 * index + 60) for index in range(300)]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def append_lines(log, store):
    """Return a function that appends lines, as a new file, and returns the number of lines added."""
    paths = []

    def append_file(lines):
        paths.append(log(lines, f"{len(paths)}.log"))
        return footpath.save(paths[-1], store, keep_robots=True)["lines"]

    return append_file


def encode_lines(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def read_pages(store):
    return sorted(page for page in footpath.read(store).views()["page"] if page != "/health")


def get_pages(lines):
    return sorted(line.split()[6] for line in lines)


def read_files(store):
    return {path.name: path.read_bytes() for path in store.iterdir()}


def remove_line_hashes(store):
    """Reduce the manifest's entries to the keys that release 0.1.0 wrote."""
    manifest = json.loads((store / "footpath.json").read_text())
    manifest["files"] = [{"size": entry["size"], "marks": entry["marks"]} for entry in manifest["files"]]
    (store / "footpath.json").write_text(json.dumps(manifest))
    for path in store.glob("lines-*.bin"):
        path.unlink()


@pytest.mark.parametrize("second_count", [1, 30, 50, 70])
@pytest.mark.parametrize("trailer", [[], [make_line("/health", time, "10.0.0.1") for time in (9000, 9001)]])
def test_servers_with_identical_health_checks_are_both_stored(append_lines, store, second_count, trailer):
    first, second = LINES[:100:2], LINES[1 : 2 * second_count : 2]
    if trailer and second_count == 1:
        second = LINES[1:12:2]  # With fewer lines of its own, the log is mostly shared lines.
    append_lines([*HEALTH_CHECKS, *first, *trailer])
    assert append_lines([*HEALTH_CHECKS, *second, *trailer]) == len(HEALTH_CHECKS + second + trailer)
    assert read_pages(store) == get_pages(first + second)
    assert append_lines([*HEALTH_CHECKS, *second, *trailer]) == 0


@pytest.mark.parametrize(
    ("stored", "new"),
    [
        (LINES[:100] + LINES[101:], LINES),
        (LINES[::7], LINES),
        (LINES[5:6] + LINES[9:10], LINES),
        (LINES, LINES[:100] + LINES[101:]),
        (LINES, [*LINES[:100], make_line("/page/new", 6060), *LINES[101:]]),
        (LINES[:200], [*LINES[180:190], make_line("/page/new", 11_460), *LINES[191:]]),
    ],
)
def test_filtered_or_edited_copy_is_refused(append_lines, store, stored, new):
    append_lines(stored)
    expected = read_files(store)
    with pytest.raises(footpath.InputError, match=r"1\.log: cannot tell which of its lines are new"):
        append_lines(new)
    assert read_files(store) == expected


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_random_overlapping_ranges_add_each_line_once(append_lines, store, use_small_partitions, seed):
    use_small_partitions()
    rng, start, end = random.Random(seed), 140, 160
    append_lines(LINES[start:end])
    for _ in range(6):
        new_start, new_end = rng.choice(
            [
                (start - rng.randrange(20), rng.randint(start + 2, end)),
                (rng.randint(start, end - 2), end + rng.randrange(20)),
                (start - rng.randrange(20), end + rng.randrange(20)),
            ]
        )
        content = rng.choice([bytes, gzip.compress])(encode_lines(LINES[new_start:new_end]))
        assert append_lines(content) == max(start - new_start, 0) + max(new_end - end, 0)
        start, end = min(start, new_start), max(end, new_end)
    assert read_pages(store) == get_pages(LINES[start:end])


@pytest.mark.parametrize("has_hashes", [True, False])
@pytest.mark.parametrize("missing_bytes", [1, 3, 9, 40, 160])
def test_incomplete_last_line_is_added_when_complete(append_lines, store, missing_bytes, has_hashes):
    lines = [f"{line} 0.12345" for line in LINES[:20]]  # A line that is cut in this field still parses.
    append_lines(encode_lines(lines[:10])[:-missing_bytes])
    if not has_hashes:
        remove_line_hashes(store)
    assert append_lines(lines) == (10 if missing_bytes == 1 else 11)
    assert read_pages(store) == get_pages(lines)


def test_growing_log_keeps_one_hash_per_line(append_lines, store):
    for end in (10, 50, 300, 300, 50):
        append_lines(LINES[:end])
    assert [path.stat().st_size for path in store.glob("lines-*.bin")] == [4 * 300]
    assert read_pages(store) == get_pages(LINES)


def test_renamed_file_is_not_scanned_but_rewritten_file_is(log, store, monkeypatch):
    path = log([*HEALTH_CHECKS, *LINES[:10]])
    footpath.save(path, store, keep_robots=True)
    path = path.rename(path.with_suffix(".1"))
    with monkeypatch.context() as patch:
        patch.setattr(append, "run_pipeline", lambda *_, **__: pytest.fail("the file was scanned"))
        assert footpath.save(path, store)["lines"] == 0
    path.write_bytes(encode_lines([*HEALTH_CHECKS, *LINES[10:20]]))
    assert footpath.save(path, store)["lines"] == 12


def test_truncated_hash_file_is_reported(append_lines, store):
    append_lines(LINES[:10])
    (store / "lines-00001.bin").write_bytes(b"1234")
    with pytest.raises(footpath.InputError, match=r"lines-00001\.bin: the store is damaged"):
        append_lines(LINES[:20])


def test_entry_without_hashes_accepts_another_server_of_equal_size(append_lines, store):
    append_lines([*HEALTH_CHECKS, *LINES[1:100:2]])
    remove_line_hashes(store)
    assert append_lines([*HEALTH_CHECKS, *LINES[:100:2]]) == 52
    assert read_pages(store) == get_pages(LINES[:100])


@pytest.mark.parametrize(("start", "end"), [(150, 300), (0, 150), (100, 150)])
def test_entry_without_hashes_refuses_partial_overlap_until_added_again(append_lines, store, start, end):
    append_lines(LINES[100:200])
    remove_line_hashes(store)
    with pytest.raises(footpath.InputError, match="without line hashes"):
        append_lines(LINES[start:end])
    assert append_lines(LINES[100:200]) == 0
    append_lines(LINES[start:end])
    assert read_pages(store) == get_pages(LINES[min(start, 100) : max(end, 200)])


def test_entry_without_hashes_refuses_full_log_after_filtered_copy(append_lines, store):
    append_lines(LINES[:100] + LINES[101:])
    remove_line_hashes(store)
    with pytest.raises(footpath.InputError, match="cannot tell"):
        append_lines(LINES)


def test_overlapping_entries_without_hashes_can_be_added_again(log, store, tmp_path):
    for index, lines in enumerate((LINES[:120], LINES[100:])):
        footpath.save(log(lines, f"logs/{index}.log"), store, keep_robots=True)
    remove_line_hashes(store)
    assert footpath.save(shutil.copytree(tmp_path / "logs", tmp_path / "copy"), store)["lines"] == 0
    assert read_pages(store) == get_pages(LINES)
