"""Takes input files, and returns batches of parsed requests, with duplicate lines marked."""
