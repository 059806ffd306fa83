"""What real prices cost a strip."""
