"""`python -m footpath`."""

from footpath.cli.main import main

main()
