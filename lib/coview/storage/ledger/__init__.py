"""Where the ledger is kept: SQLite on one machine, Redis in a region."""
