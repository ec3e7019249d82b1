"""The peer of a typed skill's function: FastMCP behind Mangum, with one tool."""

import asyncio

from fastmcp import FastMCP
from mangum import Mangum

server = FastMCP("peer")


@server.tool
def echo(text: str) -> dict[str, str]:
    """Returns its input."""
    return {"text": text}


app = server.http_app(stateless_http=True, json_response=True)

# Mangum would enter the lifespan for each request.
asyncio.set_event_loop(loop := asyncio.new_event_loop())
lifespan = app.router.lifespan_context(app)
loop.run_until_complete(lifespan.__aenter__())
handle = Mangum(app, lifespan="off")
