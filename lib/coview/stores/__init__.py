"""What two services both read or write. Nothing here ranks."""
