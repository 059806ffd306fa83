"""What a build learned, and the forward passes that read it."""
