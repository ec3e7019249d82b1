"""The files of a code skill, or of `skills/_shared`: listed, fingerprinted, and checked without being run."""

import ast
import codecs
import hashlib
import re
import symtable
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from skillyard_core import limits
from skillyard_core.files.folders import is_test
from skillyard_core.files.sources import Findings, Source
from skillyard_core.ids import digest_of

HANDLER = "handler.py"
SHARED = "_shared"
_REQUIREMENTS = "requirements.txt"
_ELSEWHERE = re.compile(r"\s*(-[rce]|--(requirement|constraint|editable)\b|\.\./|/|(\S+\s*@\s*)?file:)")


@dataclass(frozen=True)
class CodeFolder:
    files: dict[str, Path]
    requirements: tuple[Path, ...]
    digest: str


def read_code(folder: Path, paths: Iterable[Path], findings: Findings) -> CodeFolder:
    named = ((path.relative_to(folder).as_posix(), path) for path in paths)
    files = {name: path for name, path in named if not is_test(name)}
    digests = {name: _checked(name, findings.source(path), folder.name != SHARED) for name, path in files.items()}
    requirements = (files.pop(_REQUIREMENTS),) if _REQUIREMENTS in files else ()
    return CodeFolder(files, requirements, digest_of(digests))


def _checked(name: str, source: Source, of_skill: bool) -> str:
    """The file's fingerprint, which for Python and requirements is the same from a checkout on Windows."""
    if of_skill and name.split("/")[0].removesuffix(".py") in (SHARED, "skillyard"):
        source.error(1, f"would hide {SHARED} or the skillyard package from the handler; rename it")
    if name == _REQUIREMENTS:
        return digest_of(_requirements(source))
    try:
        if not name.endswith(".py"):
            with source.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        data = source.path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    except OSError as error:
        source.unreadable(error)
        return ""
    _check_python(source, data, handler=of_skill and name == HANDLER)
    return hashlib.sha256(data).hexdigest()


def _requirements(source: Source) -> str:
    text = source.text(limits.CONFIG_FILE_BYTES) or ""
    for number, line in enumerate(text.split("\n"), 1):
        if _ELSEWHERE.match(line):
            source.error(number, "refers to another file, whose changes would go unnoticed; list the packages here")
    return text


def _check_python(source: Source, data: bytes, *, handler: bool) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, source.name, "exec", dont_inherit=True)
            if handler:
                _check_execute(source, ast.parse(data))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        cause = "it is not UTF-8 text; save it as UTF-8" if b"\0" in data else getattr(error, "msg", error)
        source.error(getattr(error, "lineno", None) or 1, f"has a syntax error for Python {version}: {cause}")


def _check_execute(source: Source, module: ast.Module) -> None:
    for node in module.body:
        if isinstance(node, ast.ImportFrom) and node.level:
            source.error(node.lineno, "a handler is not in a package; import its neighbours by name, with no dot")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == "execute":
            if not node.decorator_list and not _takes_one(node.args):
                source.error(node.lineno, "execute must take one argument; write def execute(ctx):")
            return
    if any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(module)):
        return
    symbols = symtable.symtable(ast.unparse(module), source.name, "exec").get_symbols()
    if not any(symbol.get_name() == "execute" and symbol.is_local() for symbol in symbols):
        source.error(1, "has no execute function; add def execute(ctx): at the top level")


def _takes_one(arguments: ast.arguments) -> bool:
    positional = len(arguments.posonlyargs) + len(arguments.args)
    room = positional >= 1 or arguments.vararg is not None
    return room and positional - len(arguments.defaults) <= 1 and None not in arguments.kw_defaults
