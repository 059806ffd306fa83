"""What events have changed since the export."""
