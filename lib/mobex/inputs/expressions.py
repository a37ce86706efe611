"""The formulas of `derive`: arithmetic, comparisons and a few functions, and nothing else."""

import ast
import operator
import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from simpleeval import SimpleEval

from mobex.base.errors import InputError, unknown
from mobex.inputs.marks import comparable

LONGEST = 2000
# Python's own limit on recursion will not do: any library may raise it, and Jupyter's do.
DEEPEST = 150


def _on_numbers(function: Callable[..., Any], *operands: Any) -> Any:
    return function(*(np.asarray(operand, float) for operand in operands))


def _compared(comparison: Callable[[Any, Any], Any], *sides: Any) -> Any:
    """As text if both sides are, whatever its case. A code may be compared with a number."""
    if all(np.asarray(side).dtype.kind in "OU" for side in sides):
        return comparison(*(np.frompyfunc(comparable, 1, 1)(side) for side in sides))
    return _on_numbers(comparison, *sides)


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


def _if_else(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(np.asarray(condition, float) != 0, yes, no)


ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
}
COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
OPERATORS = {kind: partial(_on_numbers, f) for kind, f in ARITHMETIC.items()} | {
    kind: partial(_compared, f) for kind, f in COMPARISONS.items()
}
OF_ONE = ("log", "log10", "log2", "log1p", "exp", "sqrt", "abs", "floor")
# Each with the number of its arguments.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (partial(_on_numbers, getattr(np, name)), 1) for name in OF_ONE},
    "min": (partial(_on_numbers, np.minimum), 2),
    "max": (partial(_on_numbers, np.maximum), 2),
    "ifelse": (_if_else, 3),
}
SYNTAX = (ast.Name, ast.Constant, ast.UnaryOp, ast.BinOp, ast.Compare, ast.Call)
# Text in quotes, a column's name in backticks, or R's sign for a power.
TOKENS = re.compile(r"""("[^"]*"|'[^']*')|`([^`]+)`|\^""")


class Expression:
    """A formula that has been checked. simpleeval walks its tree, so Python never runs it."""

    def __init__(self, text: str) -> None:
        self.text, self._quoted = text, dict[str, str]()
        if len(text) > LONGEST:
            raise InputError(f"a formula has up to {LONGEST:,} characters")
        try:
            self._tree = ast.parse(TOKENS.sub(self._as_python, text).strip(), mode="eval").body
        except SyntaxError, ValueError, RecursionError, MemoryError:
            raise InputError(
                f"{text!r} is not a formula. Put backticks around a name with spaces or signs"
            ) from None
        if _depth(self._tree) > DEEPEST:
            raise InputError(f"a formula has up to {DEEPEST} steps; split it into several columns")
        self._nodes = list(ast.walk(self._tree))
        for node in self._nodes:
            self._check(node)
        called = [node.func for node in self._nodes if isinstance(node, ast.Call)]
        names = [n.id for n in self._nodes if isinstance(n, ast.Name) and n not in called]
        self._columns = {name: self._quoted.get(name) or self._as_typed(name) for name in names}
        self.columns = list(dict.fromkeys(self._columns.values()))
        if not self.columns:
            raise InputError(f"{text!r} uses no column")

    def _as_python(self, token: re.Match[str]) -> str:
        if not token[2]:
            return token[1] or "**"
        self._quoted[name := f"_quoted_{len(self._quoted)}"] = token[2]
        return name

    def _as_typed(self, name: str) -> str:
        """Python's parser turns a micro sign into a mu, and the like."""
        words = re.findall(r"\w+", self.text)
        return next((w for w in words if unicodedata.normalize("NFKC", w) == name), name)

    def _check(self, node: ast.AST) -> None:
        if not isinstance(node, (*SYNTAX, ast.BoolOp, ast.Load, *OPERATORS)) or (
            isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str)
        ):
            raise InputError(
                f"{self.text!r} may hold only columns, numbers, text in quotes, + - * / ^, "
                f"comparisons, and, or, not, and the functions {', '.join(FUNCTIONS)}. Put "
                "backticks around a name with dots or signs"
            )
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            raise InputError(f"in {self.text!r}, join the comparisons with `and`")
        if isinstance(node, ast.Call):
            if (name := ast.unparse(node.func)) not in FUNCTIONS:
                raise InputError(unknown("function", name, FUNCTIONS))
            if len(node.args) != FUNCTIONS[name][1]:
                raise InputError(
                    f"{name} takes {FUNCTIONS[name][1]} value(s), not {len(node.args)}"
                )

    @property
    def is_sum(self) -> bool:
        """Whether it only adds and subtracts columns, so that counts stay counts."""
        allowed = (ast.Name, ast.Load, ast.BinOp, ast.Add, ast.Sub)
        return all(isinstance(node, allowed) for node in self._nodes)

    @property
    def ratios(self) -> list[tuple[set[str], set[str]]]:
        """The columns above and below each division."""

        def columns_in(side: ast.AST) -> set[str]:
            names = (node.id for node in ast.walk(side) if isinstance(node, ast.Name))
            return {self._columns[name] for name in names if name in self._columns}

        divisions = (n for n in self._nodes if isinstance(n, ast.BinOp) and type(n.op) is ast.Div)
        return [(columns_in(node.left), columns_in(node.right)) for node in divisions]

    @property
    def compares_text(self) -> bool:
        sides = (
            s for n in self._nodes if isinstance(n, ast.Compare) for s in ast.iter_child_nodes(n)
        )
        return any(isinstance(s, ast.Constant) and isinstance(s.value, str) for s in sides)

    def __call__(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """From arrays of one shape. It is missing wherever one of them is, or it is not finite."""
        known = np.all([pd.notna(columns[name]) for name in self.columns], axis=0)
        names = {name: columns[column][known] for name, column in self._columns.items()}
        evaluator = SimpleEval(OPERATORS, {name: f for name, (f, _) in FUNCTIONS.items()}, names)
        evaluator.nodes = {kind: evaluator.nodes[kind] for kind in SYNTAX}
        # Its own `and` and `or` take one value at a time.
        evaluator.nodes[ast.BoolOp] = lambda node: reduce(
            OPERATORS[type(node.op)], (evaluator.eval(self.text, side) for side in node.values)
        )
        try:
            with np.errstate(all="ignore"):
                found = np.asarray(evaluator.eval(self.text, self._tree))
            is_text = found.dtype.kind in "OU"
            result = np.full(known.shape, np.nan, object if is_text else float)
            result[known] = found if is_text else np.where(np.isfinite(found), found, np.nan)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"`derive`: {self.text!r} cannot be worked out: {error}.") from None
        return result
