"""The attributes of visits."""

import polars as pl
import pytest

from footpath.urls.sources import classify_sources


@pytest.mark.parametrize(
    ("source", "name", "channel"),
    [
        ("www.google.co.uk", "Google", "search"),
        ("com.google.android.googlequicksearchbox", "Google", "search"),
        ("google", "Google", "search"),
        ("gemini.google.com", "Gemini", "ai"),
        ("mail.google.com", "Gmail", "email"),
        ("docs.google.com", "docs.google.com", "referral"),
        ("google.example.com", "google.example.com", "referral"),
        ("uk.search.yahoo.com", "Yahoo", "search"),
        ("search.example.org", "search.example.org", "search"),
        ("chatgpt.com", "ChatGPT", "ai"),
        ("www.perplexity.ai", "Perplexity", "ai"),
        ("lm.facebook.com", "Facebook", "social"),
        ("FB", "Facebook", "social"),
        ("t.co", "X", "social"),
        ("netflix.com", "netflix.com", "referral"),
        ("www.example.fb", "example.fb", "referral"),
        ("webmail.example.org", "webmail.example.org", "email"),
        ("Weekly_Newsletter", "Weekly_Newsletter", "email"),
        (None, None, None),
    ],
)
def test_sources_are_named(source, name, channel):
    assert classify_sources(pl.Series([source], dtype=pl.String)).row(0) == (name, channel)
