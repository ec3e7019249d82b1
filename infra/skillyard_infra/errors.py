"""Why a project cannot be made into a stack."""

from collections.abc import Iterator
from contextlib import contextmanager

from skillyard_core.errors import SkillyardError


class BuildError(SkillyardError):
    code = "build_failed"


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End a CDK app with the message alone: the mistake is in the project's files, so a traceback only hides it."""
    try:
        yield
    except SkillyardError as error:
        raise SystemExit(error.message) from None
