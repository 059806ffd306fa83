"""Where the ledger and sessions' memory are kept: SQLite on one machine, Redis in a region."""
