"""Starts the platform's functions from their layer alone. There it is `skillyard_entry`: `skillyard_entry.router`.

A deploy changes a function's settings (handler, layer, environment) in one step and its code in another, and calls
arrive in between. With the whole release in the layer, and the layer ahead of the code, no call mixes two releases.
"""

import gc
import os
import sys
from importlib import import_module


def __getattr__(function: str) -> object:
    if function.startswith("_"):
        raise AttributeError(function)
    sys.path.insert(0, os.path.dirname(__file__))  # noqa: PTH120 - pathlib would slow every cold start
    gc.disable()  # all that is loaded here stays, so the collector would search it in vain, now and later
    try:
        handler = import_module(f"skillyard_functions.{function}.handler")
        if hasattr(handler, "prepare"):
            handler.prepare()
    finally:
        gc.freeze()
        gc.enable()
    return handler.handle
