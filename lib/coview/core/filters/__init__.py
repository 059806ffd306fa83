"""What a listing must pass. Each filter is one module, and `fused` lists them."""
