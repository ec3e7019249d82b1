"""Deploys the starter project under a name that nothing has, checks it, and removes it whatever happens."""

import secrets
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from skillyard_cli import output
from skillyard_cli.aws.stage import Stage
from skillyard_cli.doctor.findings import report
from skillyard_cli.local.screen import say
from skillyard_cli.scaffold.files import starter_files
from skillyard_cli.trial.checks import checks
from skillyard_cli.trial.removal import remove
from skillyard_core.errors import SkillyardError

_STAGE = "trial"
_SETTINGS = "config/skillyard.yaml"
# So that there is a stream to check. No call names this channel, so nothing is sent to it.
_SILENT_CHANNEL = {"trial": {"type": "eventbridge", "default": False}}
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_trial(settings: Mapping[str, str], *, ask: bool, bootstrap: bool) -> bool:
    """Says whether every check passed. It takes no name from anyone, so it cannot remove what it did not make."""
    with TemporaryDirectory(prefix="skillyard-trial-") as folder:
        _write_starter(Path(folder), f"skillyard-{secrets.token_hex(5)}", settings)
        stage = Stage(Path(folder), _STAGE)
        deployment = stage.deployment
        stack, account = deployment.names.stack, deployment.account
        if deployment.describe() is not None:
            raise SkillyardError(f"{stack} exists already, so nothing was done. Try again, for another name.")
        say(f"This deploys {stack} to account {account.id()} in {account.region}, checks it, and deletes it.")
        if ask and not sys.stdin.isatty():
            raise SkillyardError("There is no terminal to ask at, so nothing was done. Pass --yes.")
        output.confirm("Go on?", yes=not ask)
        with _on_ending(_interrupt):
            try:
                stage.deploy_stack(ask=False, bootstrap=bootstrap, command="trial")
                return report(checks(deployment))
            finally:
                with _on_ending(lambda *_: None):
                    say(f"Deleting {stack} and its data. Ctrl-C does not stop this.")
                    remove(deployment)
                    say(f"Nothing is left of {stack}.")


def _write_starter(root: Path, name: str, settings: Mapping[str, str]) -> None:
    files = starter_files()
    own = {"name": name, "stages": {_STAGE: {"notifications": _SILENT_CHANNEL, **settings}}}
    files[_SETTINGS] = yaml.safe_dump(yaml.safe_load(files[_SETTINGS]) | own, sort_keys=False).encode()
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)


@contextmanager
def _on_ending(handler: Callable[..., None]) -> Iterator[None]:
    """Handles Ctrl-C, a cancelled CI job and a closed terminal alike."""
    before = {number: signal.signal(number, handler) for number in _ENDINGS}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _interrupt(*_: object) -> None:
    for number in _ENDINGS:
        signal.signal(number, signal.SIG_IGN)  # or a second one could come before the removal has begun
    raise KeyboardInterrupt
