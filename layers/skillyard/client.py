"""`skillyard_client`, under the name that it was first released with."""

import sys
from importlib.util import find_spec
from pathlib import Path

if find_spec("skillyard_client") is None:  # installed with --target, where Python reads no .pth file
    sys.path.append(str(Path(__file__).parents[1] / "skillyard_bundled"))

from skillyard_client import *  # noqa: F403
from skillyard_client import __all__ as __all__
