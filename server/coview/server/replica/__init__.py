"""Loading releases, following the ledger and swapping."""
