"""Takes a log's referrers, a directory of HTML or a site's URL, and returns the links between its pages."""
