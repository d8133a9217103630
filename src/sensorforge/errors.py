"""The errors that callers can catch. Each message names the cause and, where known, the fix."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class SensorforgeError(Exception):
    """Base of every error that the command line shows as one message."""


class InputError(SensorforgeError, ValueError):
    """A name, value, unit, study or file is not usable as given."""


class EnvelopeError(InputError):
    """Rows lie outside the range in which the model is known to hold."""


class ModelError(SensorforgeError, ValueError):
    """A model broke the contract: it raised, or returned NaN or a wrong shape."""


class InfeasibleError(SensorforgeError, ValueError):
    """No design meets every constraint."""


class SolverError(SensorforgeError, RuntimeError):
    """One solver run diverged or did not converge."""


class SolverUnavailableError(SensorforgeError, RuntimeError):
    """The solver is not installed or was stopped from outside: no verdict on the run itself."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the likeliest fix and the valid names."""
    known = list(known)
    close = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return InputError(f"Unknown {kind} '{name}'.{hint} Valid names: {', '.join(known) or 'none'}.")


def resembling(name: str, known: Iterable[str], cutoff: float) -> str | None:
    """The known name that `name` is likely meant for: spelt nearly alike, or some of its words."""
    lowered, words = {other.lower(): other for other in known}, set(name.lower().split("_"))
    close = difflib.get_close_matches(name.lower(), lowered, n=1, cutoff=cutoff)
    close += [other for other in lowered if words < set(other.split("_"))]
    return lowered[close[0]] if close else None


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place`, such as a file or a key, in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
