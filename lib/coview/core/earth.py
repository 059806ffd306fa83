"""Distances are measured on a sphere of the Earth's mean radius."""

EARTH_KM = 6371.0088
EARTH_METRES = 1000 * EARTH_KM
