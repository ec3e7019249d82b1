"""An approval is not spent on a secret that a bridge still remembers."""

from functools import partial

from skillyard._secrets import Vault
from tests.api.bridge import real_bridge
from tests.api.yard import ok

SERVER = """
import os
from mcp.server.mcpserver import MCPServer

server = MCPServer("up")


@server.tool()
def measure() -> str:
    "Gives the length of the token."
    return f"length {len(os.environ['TOKEN'])}"


server.run()
"""
SERVERS = """
mcp_servers:
  - {name: up, command: python, args: [servers/up.py], env: {TOKEN: "${secret:token}"}, action_risk: critical}
"""


def test_an_approved_call_reaches_its_server_with_the_rotated_secret(yard):
    ok(yard.admin.put("/v1/secrets/token", json={"value": "the old one"}))
    yard.functions[yard.platform.stores.names.bridge_function("up")] = lambda _: {"reason": "It is not there yet."}
    yard.deploy({"servers/up.py": SERVER, "config/skills.yaml": SERVERS})
    secrets, prefix = yard.cloud.client("secretsmanager"), yard.platform.stores.names.skill_secrets
    with real_bridge(yard, partial(Vault, prefix, secrets, lambda: 0)):
        run = yard.call("up__measure")
        # Past Skillyard, as a rotation is. Its own `secrets set` reaches only one of a bridge's instances.
        secrets.put_secret_value(SecretId=f"{prefix}token", SecretString="the new and longer one")
        ok(yard.decide(run))
    assert "length 22" in str(yard.run(run)["result"])
