"""Rates and their confidence intervals, as Polars expressions."""

from statistics import NormalDist

import polars as pl

_Z_95 = NormalDist().inv_cdf(0.975)


def build_rate(count: pl.Expr, total: pl.Expr) -> pl.Expr:
    """Return `count / total`, or null where `total` is 0."""
    return (count / total).fill_nan(None)


def build_interval_columns(prefix: str, count: pl.Expr, total: pl.Expr) -> list[pl.Expr]:
    """Return `PREFIX_low` and `PREFIX_high`: the 95% Wilson score interval of `count / total`."""
    center = count + _Z_95**2 / 2
    radius = _Z_95 * (count / total * (total - count) + _Z_95**2 / 4).sqrt()
    # Clipping to the rate removes the rounding error at 0 and at 1.
    rate = build_rate(count, total)
    low = ((center - radius) / (total + _Z_95**2)).fill_nan(None).clip(0, rate)
    high = ((center + radius) / (total + _Z_95**2)).fill_nan(None).clip(rate, 1)
    return [low.alias(f"{prefix}_low"), high.alias(f"{prefix}_high")]
