# /// script
# dependencies = ["anyascii", "django", "faker", "numpy"]
# ///
"""Rebuilds the letter model that tells words from random tokens: `uv run bench/masking/trigrams.py`.

The words come from Django's translations, Faker's names and word lists, and Python's standard library.
Other scripts are transliterated, as they are in URL slugs. Only trigram statistics are kept.
"""

import re
import sysconfig
from collections import Counter, defaultdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from anyascii import anyascii

OUTPUT_PATH = Path(__file__).parents[2] / "src/footpath/urls/masking/trigram_costs.bin"
SYMBOL_COUNT = 27  # A word boundary, then a to z.
UNITS_PER_BIT = 8
ENGLISH_WEIGHT = 0.4
BACKOFF_WEIGHT = 0.1  # Of the bigram model, which covers the joints of compound words.


def read_words(paths):
    text = anyascii(" ".join(path.read_text("utf-8", "ignore") for path in paths))
    return Counter(word.lower() for word in re.findall("[A-Z]?[a-z]{2,}", text))


def list_files_by_language():
    django, faker = (Path(find_spec(name).origin).parent for name in ("django", "faker"))
    files = defaultdict(list)
    for path in sorted(django.glob("**/locale/*/LC_MESSAGES/*.po")):
        files[path.parts[-3].partition("_")[0]].append(path)
    for provider in ("lorem", "person", "job", "address", "company"):
        for path in sorted(faker.glob(f"providers/{provider}/*/__init__.py")):
            files[path.parent.name.partition("_")[0]].append(path)
    files["en"] += sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return files


def count_trigrams(word_counts):
    counts = np.zeros((SYMBOL_COUNT,) * 3)
    for word, count in word_counts.items():
        symbols = np.array([0, 0, *(ord(letter) - ord("a") + 1 for letter in word), 0])
        np.add.at(counts, (symbols[:-2], symbols[1:-1], symbols[2:]), np.log2(1 + count))
    return counts


def normalize_rows(counts):
    return counts / counts.sum(axis=-1, keepdims=True)


def main():
    words = {language: read_words(paths) for language, paths in list_files_by_language().items()}
    english = words.pop("en")
    other_counts = sum(
        count_trigrams({word: count for word, count in counts.items() if word not in english})
        for counts in words.values()
    )
    english_counts = count_trigrams(english)
    english_counts *= other_counts.sum() / english_counts.sum()
    counts = ENGLISH_WEIGHT * english_counts + (1 - ENGLISH_WEIGHT) * other_counts
    bigrams = normalize_rows(counts.sum(axis=0) + 1)
    probabilities = (1 - BACKOFF_WEIGHT) * normalize_rows(counts + 20 * bigrams) + BACKOFF_WEIGHT * bigrams
    costs = np.round(-np.log2(probabilities) * UNITS_PER_BIT)
    OUTPUT_PATH.write_bytes(costs.clip(0, 255).astype(np.uint8).tobytes())


if __name__ == "__main__":
    main()
