"""Takes a `Reconstruction`, computes the data of each screen, and returns the report as one HTML document."""
