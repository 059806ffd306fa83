"""What coview stores: releases, the ledger, sessions, visitors and the strip log."""
