"""The strip log and the interactions, as tables that reports and experiments query."""
