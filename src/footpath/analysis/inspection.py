"""`inspect`: what was learned about the site, as a table and as a config file that pins it."""

import polars as pl
import tomlkit

from footpath.ingest.learning.learner import mask_decisions
from footpath.model.clickstream import Clickstream
from footpath.model.site_profile import Decision

_SCHEMA = {
    "option": pl.String,
    "pattern": pl.String,
    "value": pl.String,
    "evidence": pl.String,
    "requests": pl.Int64,
}
_RULE_OPTIONS = ("site", "kind", "page_query", "search_query")  # These take a list.


def list_decisions(clickstream: Clickstream) -> pl.DataFrame:
    """Return a row per learned decision: option, pattern, value, evidence, requests."""
    decisions = mask_decisions(clickstream.site_profile.decisions, clickstream.options, clickstream.pages)
    if not clickstream.options.site:
        evidence = "It served or referred the site's pages."
        decisions[:0] = [Decision("site", "", host, evidence, None) for host in clickstream.sites]
    if clickstream.recovery_percent and (
        count := sum(int((part > 0).sum()) for part in clickstream.recovery_percent)
    ):
        evidence = "These views made no page request of their own. A data request or a referrer showed them."
        decisions.append(Decision("no_recovery", "", "false", evidence, count))
    table = pl.DataFrame(decisions, _SCHEMA, orient="row")
    return table.with_columns(pl.col("pattern").replace("", None))


def format_config(decisions: pl.DataFrame, config_text: str) -> str:
    """Return `config_text`, a footpath.toml, with `decisions` added. What it already sets is kept."""
    config = tomlkit.parse(config_text)
    keys = {key.lower().replace("-", "_"): key for key in config}
    for option, pattern, value, evidence, _ in decisions.filter(
        pl.col("option") != "no_recovery"
    ).iter_rows():
        key, setting = (
            keys.get(option, option.replace("_", "-")),
            Decision(option, pattern, value, "", None).setting,
        )
        if option not in _RULE_OPTIONS:
            config.setdefault(key, tomlkit.item(setting).comment(evidence))
            continue
        settings = config.get(key, [])
        if not hasattr(settings, "add_line") or not settings:
            config[key] = tomlkit.array().multiline(True)
            config[key].extend([settings] if isinstance(settings, str) else [])
        if setting not in config[key]:
            config[key].add_line(setting, comment=evidence)
    return tomlkit.dumps(config)
