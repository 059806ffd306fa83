"""The request: trip, filter, score, diversify, explore."""
