"""Takes the requests of people, and returns their page views, merged into one `Clickstream`."""
