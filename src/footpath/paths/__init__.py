"""Takes a clickstream and path options, and returns its visits, each view's parent and each visit's paths.

`Reconstruction` is the entry point. To add a method, subclass `Method` and list it in `registry.METHODS`.
"""
