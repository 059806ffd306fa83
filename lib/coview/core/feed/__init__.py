"""The traveller's feed: interests, lanes, fatigue, popular homes and groups."""
