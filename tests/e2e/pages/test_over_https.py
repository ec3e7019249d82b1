"""The cookies as a browser treats them over real TLS. The router is in process: `skillyard dev` has no TLS."""

import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from moto import mock_aws
from playwright.sync_api import expect

from tests.api.yard import Yard
from tests.browser import PHONE, sign_in


class Gateway(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        url = f"https://{self.headers['host']}{self.path}"
        reply = self.server.yard.serve(httpx.Request(self.command, url, headers=self.headers.items(), content=body))
        self.send_response(reply.status_code)
        for name, value in reply.headers.multi_items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.content)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def self_signed(file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=127.0.0.1")
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file.write_bytes(private + certificate.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


@pytest.fixture
def yard(tmp_path):
    with mock_aws(), ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        tls = self_signed(tmp_path / "server.pem")
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.yard = Yard(tmp_path / "project")
        server.yard.url = f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server.yard
        server.shutdown()


def test_a_browser_takes_the_host_cookies_sends_them_back_and_drops_them(yard, new_page):
    def cookies():
        flags = ("domain", "path", "secure", "httpOnly", "sameSite")
        return {each["name"]: tuple(map(each.get, flags)) for each in page.context.cookies()}

    run, confined = yard.call("pay"), ("127.0.0.1", "/", True, True, "Lax")
    page = new_page(base_url=yard.url, ignore_https_errors=True, **PHONE)
    sign_in(page, yard.admin_key, f"/approvals/{run['id']}")
    assert (cookies(), page.evaluate("document.cookie")) == ({"__Host-skillyard": confined}, "")

    # Without the prefix, which any neighbouring host could set, the same token is no sign-in.
    [token] = (each["value"] for each in page.context.cookies())
    page.context.clear_cookies()
    page.context.add_cookies([{"name": "skillyard", "value": token, "url": yard.url}])
    page.get_by_label("Reason").fill("Not today")
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_role("status")).to_contain_text("Your sign-in has ended")
    page.context.clear_cookies(name="skillyard")
    assert cookies() == {"__Host-skillyard_draft": confined}

    page.get_by_label("Personal key").fill(yard.admin_key)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_role("status")).to_contain_text("Denied by Owner")
    assert yard.run(run)["approval"]["reason"] == "Not today"
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("status")).to_contain_text("You are signed out")
    assert cookies() == {}
