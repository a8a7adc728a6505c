"""Takes the requests of a sample of visitors, and returns each URL's kind and page. Then applies that to all."""
