"""From the user's tables to an export, clean interactions, and a report on both."""
