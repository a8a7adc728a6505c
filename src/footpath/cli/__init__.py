"""The `footpath` command. It takes arguments, calls the library, and prints or writes the result."""
