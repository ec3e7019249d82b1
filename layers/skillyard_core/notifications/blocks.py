"""Lays a notice out in Slack's blocks. Only our own link is markup: all else is plain text, and escaped besides."""

import json
from html import escape
from typing import Any

from skillyard_core.deployment.model import Channel
from skillyard_core.notifications.model import Button
from skillyard_core.notifications.notices import Notice, abridged, preview_lines, whole_input
from skillyard_core.runs.approval import Choice
from skillyard_core.runs.model import Run, Status

Block = dict[str, Any]

# Slack refuses a longer section, and a message whose blocks pass about 13,000 characters. So a card has four at most.
_SECTION_LENGTH = 3_000
_MORE = "… and more on the page"
_PLAINLY = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def message(notice: Notice) -> dict[str, Any]:
    """What an incoming webhook posts."""
    input = ["Input:", *notice.input] if notice.input else []
    return _message(notice, [*_sections(notice.facts), *_sections(input)], [])


def card(notice: Notice, run: Run, channel: Channel) -> dict[str, Any]:
    """What an app posts, and keeps up to date. It has buttons for as long as the run waits."""
    assert run.approval
    blocks = [_section(notice.facts)]
    if channel.show_input:
        blocks += [_section(["Input:", *(_whole(run) or abridged(run.input))])] if run.input else []
        blocks += [_section(["Preview:", *lines])] if (lines := preview_lines(run.approval)) else []
    if run.status is not Status.PENDING_APPROVAL:
        return _message(notice, blocks, [])
    value = str(Button(run.id, run.approval.corrections, channel.name))
    buttons = [_button("deny", "danger", value)]
    if shows_all(run, channel):
        buttons.insert(0, _button("approve", "primary", value))
    else:
        blocks.append(_section(["This card cannot show all of the call, so it is approved on its page."]))
    return _message(notice, blocks, [{"type": "actions", "elements": buttons}])


def shows_all(run: Run, channel: Channel) -> bool:
    """Whether a card shows all that an approval covers. Files, and a taught skill's text, are only on the page."""
    if run.approval is None or run.approval.change is not None or run.files:
        return False
    return not run.input or (channel.show_input and _whole(run) is not None)


def remark(text: str) -> dict[str, Any]:
    """A message of one line."""
    line = text[:500]
    return {"text": _escaped(line), **_PLAINLY, "blocks": _sections([line])}


def _whole(run: Run) -> list[str] | None:
    lines = whole_input(run.input, _SECTION_LENGTH)
    return lines if lines is not None and _fits(["Input:", *lines]) else None


def _message(notice: Notice, body: list[Block], footer: list[Block]) -> dict[str, Any]:
    header = {"type": "header", "text": _plain(notice.headline)}
    link = {"type": "section", "text": {"type": "mrkdwn", "text": f"<{notice.url}|{notice.action}>", "verbatim": True}}
    return {"text": _escaped(notice.headline), **_PLAINLY, "blocks": [header, *body, link, *footer]}


def _button(choice: Choice, style: str, value: str) -> Block:
    return {"type": "button", "action_id": choice, "text": _plain(choice.title()), "style": style, "value": value}


def _section(lines: list[str]) -> Block:
    """One section, of as many lines as fit."""
    shown = lines
    for count in reversed(range(len(lines))):
        if _fits(shown):
            break
        shown = [*lines[:count], _MORE]
    return {"type": "section", "text": _plain("\n".join(shown))}


def _fits(lines: list[str]) -> bool:
    """Measures the text as it is sent, since Slack does not say how it counts a whole message."""
    return len(json.dumps(_escaped("\n".join(lines)))) <= _SECTION_LENGTH


def _sections(lines: list[str]) -> list[Block]:
    texts: list[str] = []
    for line in lines:
        if texts and len(_escaped(joined := f"{texts[-1]}\n{line}")) <= _SECTION_LENGTH:
            texts[-1] = joined
        else:
            texts.append(line)
    return [{"type": "section", "text": _plain(text)} for text in texts]


def _plain(text: str) -> Block:
    return {"type": "plain_text", "text": _escaped(text), "emoji": False}


def _escaped(text: str) -> str:
    return escape(text, quote=False)
