"""The simulator, experiments and reports."""
