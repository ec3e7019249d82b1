"""Slack on loopback: the three methods that an app calls, with their limits, and clicks that are signed as Slack's."""

import hmac
import json
import time
from itertools import count
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import yaml

from tests.loopback import Listener

TOKEN, SIGNING_SECRET, TEAM, CHANNEL = "xoxb-of-the-double", "known-to-slack", "T0OURS", "C0DESK"
MANIFEST = yaml.safe_load((Path(__file__).parents[1] / "docs/slack-app.yaml").read_text())
REQUEST_PATH = urlsplit(MANIFEST["settings"]["interactivity"]["request_url"]).path
LENGTHS = {"header": 150, "section": 3_000}


class Slack(Listener):
    """`messages` holds the channel's by their `ts`, and `whispers` each user with what they alone were told."""

    def __init__(self, port=0):
        super().__init__(port)
        self.messages, self.whispers, self._serial = {}, [], count(1)
        self.answers |= {f"/api/chat.{name}": self._answer for name in ("postMessage", "update", "postEphemeral")}

    def card(self, run):
        """The run's one card, if it has been posted."""
        found = [each for each in list(self.messages.values()) if f"/{run['id']}|" in json.dumps(each)]
        assert len(found) <= 1
        return found[0] if found else None

    def click(self, card, action, user, *, team=TEAM, secret=SIGNING_SECRET, at=None):
        """The `headers` and `content` of the request that Slack sends for a click."""
        pressed = buttons(card)[action] | {"action_ts": self._stamp()}
        payload = {
            "type": "block_actions",
            "user": {"id": user, "username": "someone", "team_id": team},
            "team": {"id": TEAM, "domain": "ours"},
            "channel": {"id": CHANNEL, "name": "desk"},
            "container": {"type": "message", "message_ts": card["ts"], "channel_id": CHANNEL},
            "message": card,
            "response_url": f"{self.url}/actions/1",
            "actions": [pressed],
        }
        return signed(urlencode({"payload": json.dumps(payload)}), secret, at)

    def _answer(self, received):
        request, method = received.json(), received.path.rpartition(".")[2]
        if error := self._refusal(received, method, request):
            return 200, {"ok": False, "error": error}
        if method == "postEphemeral":
            self.whispers.append((request["user"], request["text"]))
            return 200, {"ok": True, "message_ts": self._stamp()}
        ts = request.get("ts") or self._stamp()
        self.messages[ts] = request | {"ts": ts}
        return 200, {"ok": True, "channel": CHANNEL, "ts": ts, "message": request}

    def _refusal(self, received, method, request):
        blocks = request["blocks"]
        lengths = [(len(each["text"]["text"]), LENGTHS[each["type"]]) for each in blocks if "text" in each]
        faults = {
            "invalid_auth": received.headers["authorization"] != f"Bearer {TOKEN}",
            "missing_scope": "chat:write" not in MANIFEST["oauth_config"]["scopes"]["bot"],
            "channel_not_found": request["channel"] not in (CHANNEL, "#desk" if method == "postMessage" else None),
            "message_not_found": method == "update" and request["ts"] not in self.messages,
            "invalid_blocks": len(blocks) > 50 or not all(0 < length <= most for length, most in lengths),
            "msg_blocks_too_long": len(json.dumps(blocks)) > 13_000,
        }
        return next((name for name, found in faults.items() if found), None)

    def _stamp(self):
        return f"{int(time.time())}.{next(self._serial):06}"


def signed(body, secret=SIGNING_SECRET, at=None):
    stamp = str(int(at or time.time()))
    signature = hmac.new(secret.encode(), f"v0:{stamp}:{body}".encode(), "sha256").hexdigest()
    headers = {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": f"v0={signature}"}
    return {"headers": headers | {"Content-Type": "application/x-www-form-urlencoded"}, "content": body}


def buttons(card):
    return {each["action_id"]: each for block in card["blocks"] for each in block.get("elements", ())}


def lines(card):
    return [line for block in card["blocks"] if "text" in block for line in block["text"]["text"].split("\n")]
