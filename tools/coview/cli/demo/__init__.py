"""The tours that `coview demo` gives of a simulated marketplace."""
