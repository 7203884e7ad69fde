"""A list or a record in one cell of a table, as JSON, Python or NumPy prints it."""

import ast
import builtins
import io
import json
import re
import tokenize
from contextlib import suppress
from typing import Any

from qa.system.errors import UserError

_PYTHON = re.compile(r"""\[\s*(["'{].*|[-\d, ]*)\]|\{\s*["'].*\}""", re.DOTALL)
_NUMPY = re.compile(r"(np\.)?array\(\[.*\)|\[\s*((np\.\w+\(|nan\b|None\b).*|[-+\d.e\s]*)\]", re.DOTALL)
_WRAPPER = re.compile(r"(np\.|numpy\.)?(array|str_|u?int\d+|float\d+)")


def is_structured(text: str) -> bool:
    return bool(_PYTHON.fullmatch(text) or _NUMPY.fullmatch(text))


def structure(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=lambda name: None)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, tokenize.TokenError):
        return _value(ast.parse(_with_commas(text), mode="eval").body)
    raise UserError(f"{text[:40]!r} is neither text from the context nor a whole list. Export JSON Lines instead.")


def _with_commas(text: str) -> str:
    """NumPy prints nothing but space between the items of a list."""
    parts, after_item = [], False
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.string.strip():
            is_atom = token.type in (tokenize.STRING, tokenize.NUMBER, tokenize.NAME)
            if after_item and (is_atom or token.string in ("{", "[", "-")):
                parts.append(",")
            parts.append(token.string)
            after_item = is_atom or token.string in (")", "]", "}")
    return " ".join(parts)


def _value(node: ast.expr | None) -> Any:
    """Nothing is run: a call such as `array([58], dtype=int32)` stands for its first argument."""
    match node:
        case ast.List(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_value(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(func=function, args=[argument]) if _WRAPPER.fullmatch(ast.unparse(function)):
            return _value(argument)
        case ast.Name(id="nan"):
            return None
        case None | ast.Constant(value=builtins.Ellipsis):
            raise ValueError("a part is left out")
    return ast.literal_eval(node)
