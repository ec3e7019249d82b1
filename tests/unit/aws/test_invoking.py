"""Invoking through the real botocore, against a server on loopback: at most once, and the truth about it."""

import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import botocore.session
import pytest

from skillyard_core.aws.clients import Aws, Lambda
from skillyard_core.clock import Clock
from skillyard_core.errors import NoReply, NotStarted


class Service(BaseHTTPRequestHandler):
    """A function's name says how it fails. A purged connection is found out only when it is used."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        if self.client_address in self.server.purged:
            self.close_connection = True
            return
        self.server.invokes.append(self.client_address)
        status, _, error = self.path.split("/")[3].partition("-")
        self.close_connection = status == "drop"
        if not self.close_connection:
            self.send_response(int(status))
            self.send_header("x-amzn-ErrorType", error)
            self.send_header("content-length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        patch.setenv("AWS_ENDPOINT_URL_LAMBDA", f"http://127.0.0.1:{server.server_port}")
        session = botocore.session.get_session()
        session.set_credentials("testing", "testing")
        session.set_config_variable("region", "us-east-1")
        server.invokes, server.purged, server.clock, server.aws = [], set(), Clock(), Aws(session)
        assert server.aws.client("lambda").meta.endpoint_url.startswith("http://127.0.0.1:")
        functions = Lambda(server.aws, server.clock)
        server.invoke = lambda name: functions.invoke(name, {}, server.clock.now() + timedelta(seconds=25))
        yield server
        server.aws.client("lambda").close()
        server.shutdown()


def test_a_warm_connection_is_used_again_and_an_idle_one_is_not(service, monkeypatch):
    moment = service.clock.now()
    monkeypatch.setattr(service.clock, "now", lambda: moment)
    service.invokes.clear()
    for _ in range(3):
        service.invoke("200")
        moment += timedelta(seconds=8)
    assert len(set(service.invokes)) == 1
    monkeypatch.setattr(service, "purged", set(service.invokes))
    moment += timedelta(seconds=60)
    assert (service.invoke("200").body, len(service.invokes)) == (b"{}", 4)


def test_only_a_failure_to_start_is_known_not_to_have_run_and_nothing_is_sent_twice(service):
    errors = service.aws.client("lambda").meta.service_model.operation_model("Invoke").error_shapes
    unstarted = [f"502-{error.name}" for error in errors if error.metadata["error"]["httpStatusCode"] == 502]
    outcomes = dict.fromkeys(unstarted, NotStarted) | dict.fromkeys(["502-", "500-ServiceException", "drop"], NoReply)
    service.invokes.clear()
    for name, outcome in outcomes.items():
        with pytest.raises(outcome):
            service.invoke(name)
    assert len(service.invokes) == len(outcomes) >= 18
