"""Parse formulas and constraints such as "dp <= 50 kPa". Nothing here reaches `eval`.

The text becomes a syntax tree, and each allowed node becomes a Term (see `algebra`), which
carries its unit and shape. So a wrong name, unit or shape is found before any model runs.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sensorforge import algebra, units
from sensorforge.algebra import Term
from sensorforge.arrays import Array, Columns
from sensorforge.errors import InputError, located, unknown_name
from sensorforge.grid import Grid
from sensorforge.specs import Output

MAX_LENGTH = 2000
MAX_DEPTH = 100

_UNIT_TERM = r"(?:[^\W\d]|[°%])[\w°]*(?:(?:\^|\*\*)-?\d+(?:\.\d+)?)?"
_UNIT_GROUP = rf"(?:{_UNIT_TERM}|\({_UNIT_TERM}(?:[*/·]{_UNIT_TERM})*\))"
_TOKEN = re.compile(
    rf"(?P<name>[^\W\d]\w*)|(?P<number>{units.NUMBER})"
    rf"(?:\s*(?P<unit>{_UNIT_TERM}(?:[*/·]{_UNIT_GROUP})*))?"
)
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}


@dataclass(frozen=True)
class Expression:
    """A checked formula, with the names it reads and a description of its value."""

    text: str
    names: frozenset[str]
    spec: Output
    needs_grid: bool
    _term: Term

    def __call__(self, values: Columns, grid: Grid | None = None) -> Array:
        with np.errstate(all="ignore"):
            return self._term.run(values, grid)


def parse(text: str, known: Mapping[str, Output]) -> Expression:
    """Read a formula over the `known` names."""
    with located(_quoted(text)):
        parser = _Parser(text, known)
        return parser.expression(parser.term(parser.tree), text)


def parse_constraint(text: str, known: Mapping[str, Output]) -> list[Expression]:
    """Read "a <= b", or a chain like "a <= b <= c", as formulas that are <= 0 where it holds."""
    with located(_quoted(text)):
        parser = _Parser(text, known)
        tree = parser.tree
        if not isinstance(tree, ast.Compare) or not all(
            isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in tree.ops
        ):
            raise InputError("a constraint compares with <= or >=, like 'dp <= 50 kPa'")
        sides = [parser.term(side) for side in (tree.left, *tree.comparators)]
        gaps = [
            algebra.gap(*((a, b) if isinstance(op, ast.Lt | ast.LtE) else (b, a)))
            for op, a, b in zip(tree.ops, sides, sides[1:], strict=False)
        ]
        return [parser.expression(gap, text) for gap in gaps]


def names_in(text: str) -> set[str]:
    """The words in a formula that could be variables."""
    return set(re.findall(r"(?<![\w.])[^\W\d]\w*", text))


def _quoted(text: str) -> str:
    return f"'{text[:80]}...'" if len(text) > 80 else f"'{text}'"


class _Parser:
    def __init__(self, text: str, known: Mapping[str, Output]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"longer than the limit of {MAX_LENGTH} characters")
        self.known = known
        self.used: set[str] = set()
        self.needs_grid = False
        # Every word and number is swapped for a placeholder, so units may follow a number and a
        # variable may be called `lambda`.
        self.tokens: dict[str, str | tuple[float, str]] = {}
        text = re.sub(r"(?<![\w.])\d+(?:_\d{3})+", lambda found: found[0].replace("_", ""), text)
        source = self._tokenized(" ".join(text.split()))
        for written, meant in (("^", "**"), ("≤", "<="), ("≥", ">="), ("−", "-")):
            source = source.replace(written, meant)
        try:
            if "#" in source:
                raise SyntaxError
            self.tree = ast.parse(source.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError("not a valid formula") from None

    def _tokenized(self, text: str) -> str:
        source = ""
        while found := _TOKEN.search(text):
            key, end, unit = f"t{len(self.tokens)}", found.end(), found["unit"] or ""
            # In "2 m/s*time" the unit stops at the first factor that is a variable and no unit.
            for factor in re.finditer(r"[*/]([^\W\d]\w*)", unit):
                if factor[1] in self.known:
                    if units.is_unit(factor[1]):
                        raise InputError(
                            f"'{factor[1]}' in '{found[0]}' could be a unit or a variable. "
                            "Put spaces around an operator that ends the unit, or spell it out"
                        )
                    unit, end = unit[: factor.start()], found.start("unit") + factor.start()
                    break
            self.tokens[key] = found["name"] or (float(found["number"]), unit)
            source, text = f"{source}{text[: found.start()]} {key} ", text[end:]
        return source + text

    def expression(self, term: Term, text: str) -> Expression:
        return Expression(text, frozenset(self.used), term.spec(text), self.needs_grid, term)

    def term(self, node: ast.expr, depth: int = 0) -> Term:
        if depth > MAX_DEPTH:
            raise InputError(f"nested deeper than the limit of {MAX_DEPTH}")
        match node:
            case ast.Name(id=key):
                return self._leaf(self.tokens[key])
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.term(operand, depth + 1)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                token = self.tokens[operand.id] if isinstance(operand, ast.Name) else None
                if isinstance(token, tuple):  # -10 degC is not minus 283.15 K
                    return self._leaf((-token[0], token[1]))
                return algebra.negative(self.term(operand, depth + 1))
            case ast.BinOp(op=op, left=left, right=right) if type(op) in _OPERATORS:
                sides = self.term(left, depth + 1), self.term(right, depth + 1)
                if any(side.offset_scale for side in sides):
                    raise InputError("in arithmetic, write temperatures and their steps in K")
                return algebra.binary(_OPERATORS[type(op)], *sides)
            case ast.Subscript(value=value, slice=index):
                return algebra.component(self.term(value, depth + 1), self.term(index, depth + 1))
            case ast.Call(func=ast.Name(id=key), args=args, keywords=[]):
                name = str(self.tokens[key])
                self.needs_grid |= name in ("mean", "at")
                return algebra.call(name, [self.term(arg, depth + 1) for arg in args])
        raise InputError("only numbers, names, + - * / ^, [index] and functions are allowed")

    def _leaf(self, token: str | tuple[float, str]) -> Term:
        if isinstance(token, tuple):
            return algebra.constant(*token)
        if token in self.known:
            self.used.add(token)
            return algebra.variable(token, self.known[token])
        if token == "pi":
            return algebra.constant(np.pi, "")
        raise unknown_name("name", token, self.known)
