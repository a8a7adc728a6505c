"""Takes simulation options, and returns a random site's links, its visitors' views and the ground truth."""
