"""A handler that does nothing. Lambda's runtime client, awslambdaric, has imported these before it loads any."""

import json  # noqa: F401
import logging  # noqa: F401


def handle(_event, _context):
    return None
