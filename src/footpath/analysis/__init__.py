"""Takes a `Reconstruction` and a command's parameters, and returns the command's table.

Each command has a module. They share `counting`, `clicks`, `corpus` and `page_lookup`. Visits and counts are
read only through the reconstruction, so its selection of visits applies to every analysis.
"""
