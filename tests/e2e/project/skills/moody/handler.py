"""Its preview hangs, crashes, or returns its input as it is."""

import os

from skillyard import ok


def preview(ctx):
    mood = ctx.input["mood"]
    while mood == "hang":
        pass
    if mood == "crash":
        os._exit(3)
    return ok({mood: [mood]})


def execute(ctx):
    return ok(ctx.config)
