"""Takes a clickstream and its ground truth, and returns the scores of the path methods."""
