"""Takes log files or tables, and returns a `Clickstream`. `pipeline.py` lists the stages in order."""
