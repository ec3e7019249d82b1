"""Finds `@skill` in a handler's source, without running it. So a handler that has none is never imported."""

import ast
import re
import warnings
from pathlib import Path

Function = ast.FunctionDef | ast.AsyncFunctionDef

_SIGN = re.compile(rb"(?m)^[ \t]*@(\w+\.)?skill\b|\bfrom skillyard import[^\n]*\bskill\b")


def is_typed(path: Path) -> bool:
    """Tells whether a handler uses `@skill`. One with a syntax error still does, or its skill would seem removed."""
    try:
        data = path.read_bytes()
    except OSError:
        return False
    if not re.search(rb"\bskill\b", data):
        return False
    try:
        module = parse(data)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return _SIGN.search(data) is not None
    imported = _imported_as(module)
    used = (node for node in ast.walk(module) if isinstance(node, ast.Name | ast.Attribute))
    return bool(decorated(module)) or any(_spelled(node) in imported for node in used)


def parse(data: bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(data)


def decorated(module: ast.Module) -> list[tuple[Function, ast.expr]]:
    """Gives each function that stands under `@skill`, with that decorator."""
    names = _imported_as(module)
    if not _may_be_another(module):
        names.add("skill")  # from `import *`, or with its import forgotten
    functions = (node for node in ast.walk(module) if isinstance(node, Function))
    return [(each, line) for each in functions for line in each.decorator_list if _spelled(line) in names]


def _imported_as(module: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and node.module == "skillyard":
            names |= {each.asname or each.name for each in node.names if each.name == "skill"}
        elif isinstance(node, ast.Import):
            ours = (each for each in node.names if each.name.partition(".")[0] == "skillyard")
            names |= {f"{each.asname or 'skillyard'}.skill" for each in ours}
    return names


def _may_be_another(module: ast.Module) -> bool:
    """Tells whether the handler may have a `skill` of its own."""
    for node in ast.walk(module):
        match node:
            case ast.FunctionDef(name="skill") | ast.ClassDef(name="skill") | ast.Name(id="skill", ctx=ast.Store()):
                return True
            case ast.ImportFrom(module=source, names=names) if source != "skillyard":
                if {"skill", "*"} & {each.asname or each.name for each in names}:
                    return True
    return False


def _spelled(node: ast.expr) -> str:
    match node:
        case ast.Call(func=called):
            return _spelled(called)
        case ast.Attribute(value=ast.Name(id=owner), attr=name):
            return f"{owner}.{name}"
        case ast.Name(id=name):
            return name
    return ""
