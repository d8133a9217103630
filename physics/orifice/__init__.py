"""A square-edged orifice plate in a round pipe, for liquids and gases."""

from sensorforge.physics.orifice.meter import Orifice

SENSOR = Orifice()
