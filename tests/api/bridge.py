"""The real bridge, with a real server as its child, behind a yard."""

import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from skillyard._secrets import Vault
from skillyard_functions.bridge.bridge import Bridge
from skillyard_functions.bridge.log import BridgeLog
from skillyard_infra.bundling.machines import Machine
from skillyard_infra.bundling.servers import bridge_archive

SERVER = (Path(__file__).parents[1] / "e2e/project/servers/conformance/server.py").read_text()


@contextmanager
def real_bridge(yard, vault=None):
    """Serves the yard's one server, `up`. Its event loop gets a thread, apart from the client's.

    It yields the function's settings, whose `seconds` is the time that an invocation has.
    """
    (server,) = yard.release.servers
    root = yard.project / ".bridge"
    built = bridge_archive(
        server, yard.deploy().bridges["up"], Machine.host(), SimpleNamespace(unzipped_bytes=0), warn=print
    )
    with zipfile.ZipFile(built.path) as archive:
        archive.extractall(root)
    bridge = Bridge(root, vault or partial(Vault, "unused/"), BridgeLog(lambda _: None))
    settings = SimpleNamespace(seconds=60)
    with ThreadPoolExecutor(1) as thread:
        function = yard.platform.stores.names.bridge_function("up")
        yard.functions[function] = lambda event: thread.submit(bridge.handle, event, settings.seconds).result()
        yard.platform.servers.discover_due()
        yard.clock.advance(5)
        try:
            yield settings
        finally:
            thread.submit(bridge.close).result()
