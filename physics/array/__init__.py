"""A line of microphones on a rigid capsule, listening to a point source."""

from sensorforge.physics.array.beam import Beamformer
from sensorforge.physics.array.microphones import MicrophoneArray
from sensorforge.physics.array.radiation import pressure_at

__all__ = ["SENSOR", "Beamformer", "pressure_at"]

SENSOR = MicrophoneArray()
