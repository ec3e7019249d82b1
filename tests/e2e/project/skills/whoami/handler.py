"""Uses its caller's token, and carelessly shows it."""

import json
from urllib.request import ProxyHandler, Request, build_opener

from skillyard import ok


def execute(ctx):
    token = ctx.token("diary")
    request = Request(ctx.input["at"], headers={"Authorization": f"Bearer {token}"})
    with build_opener(ProxyHandler({})).open(request, timeout=20) as reply:
        return ok({"account": json.load(reply)["sub"], "token": token})
