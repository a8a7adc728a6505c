"""Takes CSV, JSON Lines, Parquet or data frames, and returns validated columns or a `Clickstream`."""
