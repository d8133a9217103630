"""The shape of a study, read from a TOML file or built in Python. Unknown keys are errors."""

import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
)

from sensorforge.contract import Model
from sensorforge.errors import InputError, located, unknown_name
from sensorforge.files import read_text

MAX_STUDY_BYTES = 1e6
MAX_NAMES = 200
MAX_SAMPLES = 20_000_000

Names = Annotated[
    list[str],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(max_length=MAX_NAMES),
]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False)


class Optimize(_Table):
    minimize: Names = []
    maximize: Names = []
    constraints: Names = []
    recommend: str | None = None
    population: int | None = Field(None, ge=8, le=2000)
    generations: int | None = Field(None, ge=1, le=10_000)


class MonteCarlo(_Table):
    samples: int = Field(100_000, ge=20, le=MAX_SAMPLES)
    outputs: Names = []


class Sobol(_Table):
    samples: int = Field(8192, ge=8, le=2**20)
    outputs: Names = []
    method: Literal["saltelli"] = "saltelli"


class Correlation(_Table):
    between: tuple[str, str]
    r: float = Field(ge=-1, le=1)


class Study(_Table):
    """A study, with the same keys and values as a study file.

    In Python, `model` may also be a Model or a function.
    """

    model: str | Model | Callable[..., Any]
    title: str | None = None
    seed: int = Field(0, ge=0, lt=2**63)
    inputs: dict[str, Any] = Field({}, max_length=MAX_NAMES)
    outputs: dict[str, str] = Field({}, max_length=MAX_NAMES)
    correlations: list[Correlation] = Field([], max_length=5000)
    optimize: Optimize | None = None
    monte_carlo: MonteCarlo | None = None
    sobol: Sobol | None = None
    _path: Path | None = PrivateAttr(None)

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise _plain_error(error) from None

    @field_validator("model", mode="before")
    @classmethod
    def _model_as_text(cls, value: Any) -> Any:
        if not isinstance(value, str | os.PathLike | Model) and not callable(value):
            raise ValueError('expected a name like "orifice", a model file or "file.py:function"')
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Study":
        """Read a study file. Paths inside it are relative to it."""
        text = read_text(Path(path), MAX_STUDY_BYTES)
        with located(str(path)):
            try:
                study = cls(**tomllib.loads(text))
            except (tomllib.TOMLDecodeError, RecursionError) as error:
                raise InputError(f"not valid TOML: {error}") from None
        study._path = Path(path)
        return study

    @property
    def path(self) -> Path | None:
        """The file that it was read from, if any."""
        return self._path

    def as_dict(self, model_name: str) -> dict[str, Any]:
        """The study with its defaults filled in, as plain values."""
        model = self.model if isinstance(self.model, str) else model_name
        return {"model": model} | self.model_dump(exclude={"model"}, exclude_none=True)


_SECTIONS: Mapping[str, type[BaseModel]] = {
    "": Study,
    "optimize": Optimize,
    "monte_carlo": MonteCarlo,
    "sobol": Sobol,
    "correlations": Correlation,
}


def _plain_error(error: ValidationError) -> InputError:
    # A misspelt key is also reported as the right one missing; the first is the better news.
    first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    *section, key = (str(part) for part in first["loc"])
    if first["type"] == "extra_forbidden":
        known = _SECTIONS[section[0] if section else ""].model_fields
        return unknown_name(f"key in [{section[0]}]" if section else "key", key, known)
    place = ".".join([*section, key])
    if first["type"] == "missing":
        return InputError(f"{place} is missing.")
    message = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if first["type"] == "model_type":
        message = "should be a table"
    return InputError(f"{place}: {message}; got {str(first['input'])[:80]}.")
