"""Takes each visitor's requests, and returns what the whole log shows about the site."""
