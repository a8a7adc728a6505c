"""Writes benchmark results into the docs."""

import re

from bench.timing import PROJECT_ROOT


def format_table(header, rows):
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(str(cell) for cell in line) + " |" for line in lines)


def format_relative_time(seconds, baseline_seconds):
    return f"{seconds:.2f} s, {seconds / baseline_seconds:.2f}×"


def publish_section(page, section, text):
    """Print `text`, and write it between `<!-- SECTION -->` and `<!-- /SECTION -->` in docs/PAGE."""
    print(f"\n{section}\n{text}", flush=True)
    path = PROJECT_ROOT / "docs" / page
    pattern = rf"(<!-- {re.escape(section)} -->\n).*?(<!-- /{re.escape(section)} -->)"
    updated, match_count = re.subn(
        pattern, lambda match: f"{match[1]}{text}\n{match[2]}", path.read_text(), flags=re.DOTALL
    )
    if match_count != 1:
        raise LookupError(f"{path} must have one section marked {section!r}, but has {match_count}")
    path.write_text(updated)


def publish_table(page, section, header, rows):
    """Write a Markdown table into a `section` of docs/PAGE."""
    publish_section(page, section, format_table(header, rows))
