"""Infrastructure with no knowledge of logs: errors, kernels, arrays, hashing, threads, spilling and files."""
