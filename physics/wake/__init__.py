"""The wake of a cylinder in a channel: snapshots of the speed, for field reconstruction."""
