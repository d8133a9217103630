"""Where to put sensors. Axes: n layouts, k sensors, c candidate sites, d coordinates."""
