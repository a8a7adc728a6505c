"""Measures masking: the share of tokens masked, the views renamed on real logs, and the added time."""
