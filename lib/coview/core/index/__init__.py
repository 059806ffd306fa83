"""An export joined to a snapshot, laid out for filtering and scanning."""
