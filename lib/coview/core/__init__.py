"""Rules and arithmetic. Nothing here opens a file or a socket."""
