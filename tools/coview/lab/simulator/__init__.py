"""A simulated marketplace, whose travellers' tastes and true substitutes are known."""
