"""Takes sequences of page IDs, and returns their frequent patterns, association rules and clusters.

`contiguous` mines paths. `visits` mines whole visits, as sequences with gaps or as sets. `rules` derives
association rules from the sets, and `kmeans` clusters them. `sequences` has the types that they share.
"""
