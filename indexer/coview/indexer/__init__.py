"""From a marketplace's files to an export and a snapshot."""
