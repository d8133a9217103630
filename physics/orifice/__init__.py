"""A square-edged orifice plate in a round pipe, for incompressible flow."""

from sensorforge.physics.orifice.meter import Orifice

SENSOR = Orifice()
