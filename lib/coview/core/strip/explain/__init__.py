"""Why a listing is in a strip, or is not, from the kernels that serve it."""
