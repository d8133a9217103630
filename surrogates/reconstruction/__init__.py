"""Rebuild a whole field from a few point readings. Axes: n rows, k sensors, m entries, r modes."""
