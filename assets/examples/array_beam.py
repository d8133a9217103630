"""The model of array-spacing.toml: the beam that the array's microphones form."""

import sensorforge as sf
from sensorforge.physics.array import Beamformer

beam = Beamformer(sf.load("array"))
