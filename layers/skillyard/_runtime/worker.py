"""The process that runs a skill's code, one call after another.

It reads an invocation a line. It writes messages a line: `{"secret": value}` before the handler gets that value,
`{"log": line}`, `{"loaded": true}` as the handler starts, and last `{"result": result}`.
"""

import faulthandler
import importlib
import json
import os
import signal
import sys
from contextlib import suppress
from copy import deepcopy
from functools import partial
from threading import RLock
from typing import Any

from skillyard import _aws, _contacts, _wire
from skillyard._context import Caller, Persona, SkillContext
from skillyard._execution import Handler, handler_for, run_handler
from skillyard._log import Logger
from skillyard._redaction import Redactor
from skillyard._runtime.capture import capture_logging, capture_streams
from skillyard._secrets import DeclaredSecrets, Vault

PREPARE = "prepare"  # the key of a request that is no invocation
REQUESTS = 3
MESSAGES = 4
SHOW_STACK = signal.SIGUSR2


def serve(root: str, bundle: _wire.Bundle) -> None:
    capture_streams()
    faulthandler.enable(2)
    faulthandler.register(SHOW_STACK, 2)
    sys.path.insert(0, root)
    for descriptor in (REQUESTS, MESSAGES):
        os.set_inheritable(descriptor, False)
    worker = _Worker(bundle)
    for line in os.fdopen(REQUESTS, "rb"):
        request = json.loads(line)
        if PREPARE in request:
            worker.prepare()
        else:
            worker.call(request)


class _Worker:
    def __init__(self, bundle: _wire.Bundle) -> None:
        self._bundle = bundle
        self._pid = os.getpid()
        self._messages = os.fdopen(MESSAGES, "wb")
        self._sending = RLock()
        self._redactor = Redactor()
        self._standard_log = capture_logging()
        self._vault = Vault(os.environ.get(_wire.SECRET_PREFIX_VARIABLE, ""))

    def prepare(self) -> None:
        with suppress(Exception):  # a call will meet the same, and report it
            _aws.client("secretsmanager")
        self._send(result={"success": True, "data": None})

    def call(self, event: _wire.Invocation) -> None:
        if event["approved"]:
            self._vault.forget()
        self._redactor.add_tokens(event.get("tokens", {}).values())
        ctx = self._context(event)
        self._standard_log.log = ctx.log
        result = run_handler(lambda: self._load(event.get("action")), ctx, self._redactor, partial(_store, event))
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):  # the handler may have closed or replaced it
                stream.flush()
        if os.getpid() != self._pid:  # a fork of the handler's has returned, and must not answer for it
            os._exit(0)
        self._send(result=result)

    def _load(self, action: str | None) -> Handler:
        handler = handler_for(action, importlib.import_module("handler"))
        self._send(loaded=True)
        return handler

    def _context(self, event: _wire.Invocation) -> SkillContext:
        persona = event["agent_persona"]
        contacts = None
        if _contacts.PERMISSION in self._bundle["permissions"]:
            contacts = _contacts.Contacts(_contacts.PeopleTable(os.environ[_wire.PEOPLE_TABLE_VARIABLE]))
        return SkillContext(
            input=_input(event),
            run_id=event["run_id"],
            caller=Caller._received(event["caller"]),
            agent_persona=Persona._received(persona) if persona else None,
            self_email=event["self_email"],
            contacts=contacts,
            config=deepcopy(self._bundle.get("config", {})),
            log=Logger(self._log, self._redactor, skill=self._bundle["name"], run_id=event["run_id"]),
            _read_secret=DeclaredSecrets(self._bundle["secrets"], self._vault.get, self._hide),
            _tokens=event.get("tokens", {}),
        )

    def _hide(self, secret: str) -> None:
        with self._sending:
            self._redactor.add(secret)
            self._send(secret=secret)

    def _log(self, line: str) -> None:
        self._send(log=line)

    def _send(self, **message: object) -> None:
        with self._sending:
            self._messages.write(json.dumps(message).encode() + b"\n")
            self._messages.flush()


def _input(event: _wire.Invocation) -> dict[str, Any]:
    if not event.get("files"):
        return event["input"]
    from skillyard._runtime.transfer import with_files

    return with_files(event["input"], event["files"])


def _store(event: _wire.Invocation, files: list[Any]) -> list[_wire.StoredFile]:
    from skillyard._runtime.transfer import store

    return store(event.get("file_slots", ()), files)
