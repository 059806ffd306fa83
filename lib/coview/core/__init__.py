"""Rules and arithmetic. Nothing here opens a socket, or any file but for the kernels' cache."""
