"""Takes columns of URLs, hosts or page names, and returns them normalised, matched or masked."""
