"""`compare`: takes two selections of visits, and returns the rates that differ by more than chance."""
