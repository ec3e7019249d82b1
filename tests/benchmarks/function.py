"""A Lambda function's cold instance: a new Python with nothing on its path but the function's own files."""

import json
import marshal
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PROBE = Path(__file__).with_name("probe.py")
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
# Lambda's credentials come with a token of about this length, which is signed with every request.
_SESSION_TOKEN = "test/" * 180


@dataclass(frozen=True)
class Invocation:
    """Times are in seconds. `since_start` is all the CPU that the instance has used, with the processes it forked."""

    reply: object
    requests: list
    log: list[bytes]
    cpu: float
    wall: float
    since_start: float
    peak: int


class Function:
    """`cloud` answers its AWS requests. Without one, it must make none."""

    def __init__(self, handler, path, environment=(), cloud=None):
        self._cloud = cloud
        self._log, self._logged = tempfile.TemporaryFile(), 0  # noqa: SIM115
        variables = {**OFFLINE, "AWS_SESSION_TOKEN": _SESSION_TOKEN, "_HANDLER": handler, **dict(environment)}
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-B", "-P", PROBE, handler, *(["--aws"] if cloud else [])],
            env=variables | {"PYTHONPATH": os.pathsep.join(map(str, path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self._hear()

    def invoke(self, event):
        self._tell(event)
        requests = []
        while (message := self._hear())[0] == "aws":
            request, status, content = self._cloud.answer(*message[1:])
            requests.append(request)
            self._tell((status, content))
        return Invocation(json.loads(message[1]), requests, self._new_log().splitlines(), **message[2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def _tell(self, message):
        self._process.stdin.write(marshal.dumps(message))
        self._process.stdin.flush()

    def _hear(self):
        try:
            return marshal.load(self._process.stdout)
        except EOFError:
            raise RuntimeError(f"The function stopped:\n{self._new_log().decode()}") from None

    def _new_log(self):
        text = os.pread(self._log.fileno(), 2**20, self._logged)
        self._logged += len(text)
        return text
