"""Reads a prompt out of upstream's Python file without running it."""

import ast
from collections.abc import Sequence

from besbench.errors import Unavailable


def read_literal(code: bytes, path: Sequence[str]) -> str:
    """The string in a top-level variable, or under its dict keys."""
    variable, *keys = path
    try:
        for node in ast.parse(code).body:
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=expression)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as expression)
                ) if name == variable:
                    value = ast.literal_eval(expression)
                    for key in keys:
                        value = value[key]
                    if isinstance(value, str):
                        return value
    except (SyntaxError, ValueError, LookupError, TypeError):
        pass
    raise Unavailable(f"upstream's file has no plain string at {'.'.join(path)}")
