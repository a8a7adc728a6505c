"""Prints the share of seeded tokens that is masked, the views renamed in real logs, and the time that it adds."""

import argparse
import random
import time
import uuid
from unittest import mock

import numpy as np
import polars as pl

import footpath
from bench.masking.generators import GENERATORS, build_urls, generate_tokens, list_leaks
from bench.timing import LOG_DIRECTORY, create_temporary_directory
from footpath.ingest.views import merging
from footpath.urls.masking import mask_secrets

WORDS = "how to build a better garden shed with simple tools and reclaimed timber".split()  # noqa: SIM905
PAGE_NAMES = {
    "numbers": lambda rng, index: f"/catalog/item/{index}",
    "slugs": lambda rng, index: f"/blog/{'-'.join(rng.sample(WORDS, 5))}-{index}",
    "titles": lambda rng, index: f"/wiki/{'_'.join(rng.sample(WORDS, 3)).title()}_{index}",
    "UUIDs": lambda rng, index: f"/orders/{uuid.UUID(bytes=rng.randbytes(16))}",
}
AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/133.0.0.0 Safari/537.36"
)


def print_token_rates(token_count):
    for name in GENERATORS:
        tokens = generate_tokens(name, token_count, seed=2)
        leaks = list_leaks(tokens, mask_secrets(pl.Series(build_urls(tokens))))
        print(f"{name}: {1 - len(leaks) / token_count:.3%} masked")


def print_renamed_views():
    """Every renamed view is counted, whether rightly or not, so the share is an upper bound on the errors."""
    for path in sorted(LOG_DIRECTORY.glob("*.log.gz")):
        masked, real = (footpath.read(path, keep_unmasked=exempt).views()["page"] for exempt in ([], ["**"]))
        renamed = real.filter(real != masked)
        examples = renamed.unique().sort().head(3).to_list()
        print(
            f"{path.name}: {len(renamed)} of {len(real)} views renamed ({len(renamed) / len(real):.2%})",
            *examples,
        )


def write_log(path, build_page_name, page_count):
    """Write visits of four views, each of a different page."""
    rng, referrer = random.Random(0), "-"
    with path.open("w") as file:
        for index in range(page_count):
            visitor, step = divmod(index, 4)
            page, client = (
                build_page_name(rng, index),
                f"11.{visitor >> 16}.{visitor >> 8 & 255}.{visitor & 255}",
            )
            stamp = f"10/Mar/2025:{visitor % 24:02}:{visitor % 50 + 2 * step:02}:00 +0000"
            file.write(f'{client} - - [{stamp}] "GET {page} HTTP/1.1" 200 512 "{referrer}" "{AGENT}"\n')
            referrer = "-" if step == 3 else f"https://example.com{page}"


def skip_masking(partitions, pages, *_):
    return pages, np.zeros(len(pages), np.bool_)


def measure_summary(path, mask_viewed_pages):
    """Return the CPU seconds of a summary of `path`, with this function as the masking step."""
    with mock.patch.object(merging, "mask_viewed_pages", mask_viewed_pages):
        start_time = time.process_time()
        footpath.read(path, keep_robots=True).summary()
        return time.process_time() - start_time


def print_added_time(page_count):
    for name, build_page_name in PAGE_NAMES.items():
        with create_temporary_directory() as directory:
            write_log(path := directory / "access.log", build_page_name, page_count)
            functions = (merging.mask_viewed_pages, skip_masking)
            rounds = [[measure_summary(path, function) for function in functions] for _ in range(3)]
        masked, unmasked = np.min(rounds, axis=0)
        print(
            f"{page_count:,} pages named by {name}: {masked / unmasked:.2f} times {unmasked:.2f} s without masking"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=20_000, help="Of each kind.")
    parser.add_argument("--pages", type=int, default=1_000_000, help="Distinct pages in each timed log.")
    arguments = parser.parse_args()
    print_token_rates(arguments.tokens)
    print_renamed_views()
    print_added_time(arguments.pages)
