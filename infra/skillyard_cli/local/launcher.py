"""Runs ministack for as long as standard input stays open, then saves its state and ends all that it started.

This is a script for the emulator's own environment, so it imports nothing of Skillyard's. It leans on the insides
of the pinned ministack. Its arguments are the path of skillyard_core's `cache.py`, a folder for unpacked layers, and
the files to remove when it stops.
"""

import asyncio
import hashlib
import importlib.util
import io
import os
import re
import shutil
import signal
import sys
import threading
import time
import traceback
import zipfile
from collections.abc import Awaitable, Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import parse_qsl

API_HOST = "127.0.0.1"
AWS_HOST = "localhost"
UNSAVED = "unsaved"  # a file beside the state, for as long as that is behind
STUCK_SECONDS = 10  # a server that has not answered the signal by then is saved from another thread
STOP_SECONDS = 30
LAYER_KEPT_SECONDS = 7 * 24 * 3600
BUCKET_PATH = r"/[a-z0-9][a-z0-9.-]{2,62}"
DOWNLOAD_PARAMETER = re.compile(
    r"X-Amz-(Algorithm|Credential|Date|Expires|SignedHeaders|Security-Token|Signature)"
    r"|response-(content-type|content-disposition|cache-control)"
)

Message = dict[str, Any]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Any, Send], Awaitable[None]]

_serving = threading.Event()  # until then the state is half loaded, and saving it would lose the rest
_saving = threading.Lock()


def main() -> None:
    (cache_script, layers, *leftovers), sys.argv[1:] = [Path(name) for name in sys.argv[1:]], []
    threading.Thread(target=_stop_when_abandoned, args=[leftovers], daemon=True).start()
    try:
        ministack: Any = importlib.import_module("ministack.app")
        del os.environ["LOG_LEVEL"]  # it has been read, and the functions' loggers would obey it too
        load_state = ministack.load_state
        ministack.load_state = lambda service: _mended(service, load_state(service))
        ministack.app = _guarded(ministack.app)
        functions: Any = importlib.import_module("ministack.services.lambda_svc")
        layer_zip, cache = functions._resolve_layer_zip, _loaded(cache_script)
        cache.trim(layers, keep_bytes=0, keep_seconds=LAYER_KEPT_SECONDS)
        functions._resolve_layer_zip = lambda layer: _shared(layer_zip(layer), layers, cache.filled)
        execute = functions._execute_function_with_config_scope
        functions._execute_function_with_config_scope = lambda function, event, *more, **options: execute(
            function, _as_on_aws(event), *more, **options
        )
        ministack.main()
    except Exception:
        traceback.print_exc()
    finally:
        _end()


def _loaded(script: Path) -> Any:
    """By its path: with Skillyard's folder on `sys.path`, the emulator would see all of our packages."""
    spec: Any = importlib.util.spec_from_file_location("skillyard_cache", script)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def _stop_when_abandoned(leftovers: list[Path]) -> None:
    """The pipe closes however the parent ends, SIGKILL included."""
    os.read(0, 1)
    for path in leftovers:
        path.unlink(missing_ok=True)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STUCK_SECONDS)
    threading.Timer(STOP_SECONDS - STUCK_SECONDS, _kill_all).start()
    _save_and_end()


def _save_and_end() -> NoReturn:
    """At once. The server's own way waits for open requests, and skips saving if one of them ends badly."""
    with _saving:
        try:
            if _serving.is_set():
                ministack: Any = sys.modules["ministack.app"]
                ministack.save_all(ministack._build_persistence_save_dict())
                _unsaved().unlink(missing_ok=True)
        finally:
            _end()


def _unsaved() -> Path:
    return Path(os.environ["STATE_DIR"]).with_name(UNSAVED)


def _end() -> NoReturn:
    shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)  # the sandboxes' code is unpacked there
    _kill_all()


def _kill_all() -> NoReturn:
    os.killpg(0, signal.SIGKILL)
    raise SystemExit


def _as_on_aws(event: Any) -> Any:
    """An HTTP API hands a function its cookies in a list. The emulator leaves them in their header."""
    if isinstance(event, dict) and "routeKey" in event and "cookie" in event.get("headers", ()):
        event["cookies"] = event["headers"].pop("cookie").split("; ")
    return event


def _shared(layer: bytes | None, layers: Path, filled: Callable[..., Path]) -> bytes | None:
    """Each sandbox would unpack its own copy, which takes seconds. This layer only points at one copy for all."""
    if not layer:
        return layer
    folder = filled(layers / _digest(layer), lambda entry: _unpack(layer, entry / "opt"), holding="opt") / "opt"
    if [child.name for child in folder.iterdir()] != ["python"]:
        return layer
    with zipfile.ZipFile(pointer := io.BytesIO(), "w") as archive:
        line = f"import sys; sys.path.insert(0, {str(folder / 'python')!a})\n"
        archive.writestr("python/lib/python3/site-packages/layer.pth", line)
    return pointer.getvalue()


@lru_cache(maxsize=8)
def _digest(layer: bytes) -> str:
    return hashlib.sha256(layer).hexdigest()


def _unpack(layer: bytes, folder: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(layer)) as archive:
        archive.extractall(folder)


def _mended(service: str, state: Any) -> Any:
    if state and service == "lambda":
        # Streams start empty, so a kept position would skip that many new records. This makes each mapping anew.
        state.pop("dynamodb_stream_positions", None)
    if state and service == "cloudformation":
        for stack in state["stacks"].all_values():
            _abandon_operation(stack)
    return state


def _abandon_operation(stack: dict[str, Any]) -> None:
    """Nothing resumes a deploy that a stop cut short, and a stack that is in progress accepts no other."""
    status = stack["StackStatus"]
    if status.endswith("_IN_PROGRESS"):
        stack["StackStatus"] = "UPDATE_ROLLBACK_COMPLETE" if status.startswith("UPDATE") else "ROLLBACK_COMPLETE"
        stack["_template"] = {**stack.get("_template", {}), "Description": "Half applied"}  # so that it equals none


def _guarded(app: App) -> App:
    async def guarded(scope: Message, receive: Any, send: Send) -> None:
        async def watch_lifespan(message: Message) -> None:
            if message["type"] == "lifespan.startup.complete":
                _unsaved().touch()
                _serving.set()
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, _save_and_end)
            elif message["type"] == "lifespan.shutdown.complete":
                _unsaved().unlink(missing_ok=True)
                _end()  # it was stopped while it started, and has saved in its own way
            await send(message)

        if scope["type"] == "lifespan":
            await app(scope, receive, watch_lifespan)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif _admitted(scope):
            await app(scope, receive, send)
        else:
            text = f"Skillyard is at http://{API_HOST}:{os.environ['GATEWAY_PORT']}\n"
            await send({"type": "http.response.start", "status": 403, "headers": [(b"content-type", b"text/plain")]})
            await send({"type": "http.response.body", "body": text.encode()})

    return guarded


def _admitted(request: Message) -> bool:
    """The emulator takes any AWS key and allows every origin, so any web page could otherwise read the vault."""
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in request["headers"]}
    host = headers.get("host", "").partition(":")[0].lower()
    emulators_own = request["path"].startswith("/_")
    signed = headers.get("authorization", "").startswith("AWS") or b"Signature=" in request["query_string"]
    if host == API_HOST and not emulators_own and not signed:
        return True
    if host == AWS_HOST and (_is_upload(request, headers) or _is_download(request, headers)):
        return True
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        return False
    if host in (API_HOST, AWS_HOST):
        return emulators_own or signed
    return str(host).endswith(f".{AWS_HOST}")


def _is_upload(request: Message, headers: dict[str, str]) -> bool:
    """A form for a bucket has its signature in its body. It may come from a program, or from a page of our own."""
    own = f"http://{API_HOST}:{headers['host'].partition(':')[2]}"
    return (
        request["method"] == "POST"
        and bool(re.fullmatch(BUCKET_PATH, request["path"]))
        and not request["query_string"]
        and headers.get("content-type", "").startswith("multipart/form-data")
        and (headers.get("origin") == own or not headers.keys() & {"origin", "sec-fetch-site"})
    )


def _is_download(request: Message, headers: dict[str, str]) -> bool:
    """A browser may follow a link to a file. It saves that, so no page reads it and no script in it runs."""
    pairs = parse_qsl(request["query_string"].decode("latin-1"), keep_blank_values=True)
    query = dict(pairs)
    return (
        (request["method"], headers.get("sec-fetch-mode"), headers.get("origin")) == ("GET", "navigate", None)
        and bool(re.match(f"{BUCKET_PATH}/(runs|uploads)/", request["path"]))
        and len(query) == len(pairs)
        and all(map(DOWNLOAD_PARAMETER.fullmatch, query))
        and query.get("X-Amz-Credential", "").split("/")[3:] == ["s3", "aws4_request"]
        and query.get("response-content-disposition", "").startswith("attachment;")
    )


if __name__ == "__main__":
    main()
