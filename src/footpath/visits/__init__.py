"""Takes each visitor's views and the `--split` rules, and returns the offsets at which visits start."""
