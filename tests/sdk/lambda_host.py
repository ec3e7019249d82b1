"""Runs a bundle under Lambda's own runtime client, against loopback stand-ins for Lambda, Secrets Manager and S3."""

import json
import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from queue import Queue
from threading import Thread

import pytest

from skillyard import _wire
from skillyard_infra.bundling.node import LAMBDA_HANDLER

# The contract that both runtimes keep. Node's half installs esbuild, so it is in the slow tier.
_NODE = pytest.param("node", marks=pytest.mark.proof)
on_both = pytest.mark.parametrize("runtime", ["python", _NODE], indirect=True, scope="module")
on_node = pytest.mark.parametrize("runtime", [_NODE], indirect=True, scope="module")

PREFIX = "skillyard/test/skills/"
BUNDLE = {"name": "probe", "digest": "d1", "terms": "t1", "timeout_ms": 20_000, "secrets": [], "permissions": []}
# The runtime client, in a sandbox that refuses some system calls.
REFUSING = """
import os, runpy
def refuse(*_): raise PermissionError(1, "Operation not permitted")
for name in {}: setattr(os, name, refuse)
runpy.run_module("awslambdaric", run_name="__main__")
"""


def invocation(run_id="run_1", **changes):
    return {
        "run_id": run_id,
        "input": {},
        "caller": {"agent": "assistant", "person": None, "roles": [], "space": None},
        "agent_persona": None,
        "self_email": None,
        "terms": "t1",
        "digest": "d1",
        "approved": False,
        "upload": {"url": "", "after": time.time() + 3600},
    } | changes


class Function:
    def __init__(self, root, *, vault=None, memory_mb=1024, refused=(), on_node=False, **bundle):
        self.on_node = on_node
        self.vault, self.vault_reads = vault or {}, []
        self.people = []
        self.uploads, self.upload_statuses = [], []
        self.events, self.replies = Queue(), Queue()
        self._numbers = count(1)
        self._log = root / "log"
        (root / _wire.BUNDLE_FILE).write_text(json.dumps(BUNDLE | bundle))
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Aws)
        self._server.function = self
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        environment = os.environ | {
            "AWS_LAMBDA_RUNTIME_API": self.url.removeprefix("http://"),
            "AWS_ENDPOINT_URL": self.url,
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(memory_mb),
            "LAMBDA_TASK_ROOT": str(root),
            _wire.SECRET_PREFIX_VARIABLE: PREFIX,
            _wire.PEOPLE_TABLE_VARIABLE: "people",
        }
        with self._log.open("wb") as log:
            start = ["-c", REFUSING.format(list(refused))] if refused else ["-m", "awslambdaric"]
            command = [sys.executable, *start, "skillyard._runtime.handle"]
            if on_node:
                command = ["node", Path(__file__).with_suffix(".mjs"), LAMBDA_HANDLER]
            self.process = subprocess.Popen(
                command, cwd=root, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def start(self, seconds_left=60, **changes):
        self.run_id = f"run_{next(self._numbers)}"
        self.events.put((invocation(self.run_id, **changes), seconds_left))

    def invoke(self, **changes):
        self.start(**changes)
        return self.replies.get(timeout=60)

    def log_text(self):
        return self._log.read_text()

    def log(self):
        """The last run's lines. Reading them also proves that every line is JSON."""
        return [line for line in map(json.loads, self.log_text().splitlines()) if line["run_id"] == self.run_id]

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.events.put(None)
        self._server.shutdown()
        self._server.server_close()


def _people_page(people, asked):
    """One person by id, or else the next two."""
    items = [{"sk": {"S": person["id"]}, "data": {"S": json.dumps(person)}} for person in people]
    if "Key" in asked:
        return next(({"Item": item} for item in items if item["sk"] == asked["Key"]["sk"]), {})
    start = int(asked.get("ExclusiveStartKey", {}).get("at", {}).get("N", 0))
    more = {"LastEvaluatedKey": {"at": {"N": str(start + 2)}}} if items[start + 2 :] else {}
    return {"Items": items[start : start + 2], **more}


class _Aws(BaseHTTPRequestHandler):
    def do_GET(self):
        if waiting := self.server.function.events.get():
            event, seconds_left = waiting
            headers = {
                "Lambda-Runtime-Aws-Request-Id": event["run_id"],
                "Lambda-Runtime-Deadline-Ms": int((time.time() + seconds_left) * 1000),
                "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:000000000000:function:probe",
            }
            self._answer(200, event, headers)

    def do_POST(self):
        function, body = self.server.function, self._body()
        if self.path != "/":
            self._answer(202, {})
            function.replies.put(body)
            return
        if "TableName" in body:
            self._answer(200, _people_page(function.people, body))
            return
        function.vault_reads.append(body["SecretId"])
        if value := function.vault.get(body["SecretId"].removeprefix(PREFIX)):
            self._answer(200, {"SecretString": value})
        else:
            self._answer(400, {"__type": "ResourceNotFoundException"})

    def do_PUT(self):
        function = self.server.function
        function.uploads.append((self.path, self._body()))
        self._answer(function.upload_statuses.pop(0) if function.upload_statuses else 200, {})

    def _body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _answer(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
