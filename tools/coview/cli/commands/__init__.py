"""One module for each command: its docstring, its Options and its run function."""
