"""Takes each visitor's features and the site profile, and returns a drop reason for each robot."""
