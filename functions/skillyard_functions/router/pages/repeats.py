"""Answers a form that is sent again, by a second click or a reload, as it was answered the first time.

Every form behind the sign-in passes here, so no route needs to know. A form is the same if its page and all its fields
are: each page has a token of its own.
"""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from skillyard_functions.router.http import Reply, Request
from skillyard_functions.router.pages.requests import PageRequest

if TYPE_CHECKING:
    from skillyard_core.sign_in.submissions import Submission


def answer_once(request: PageRequest, act: Callable[[], Reply]) -> Reply:
    submissions, submission = request.platform.submissions, _submission(request, request.sign_in.token)
    if earlier := submissions.begin(submission):
        return _unpacked(earlier)
    try:
        reply = act()
    except Exception:
        submissions.abandon(submission)
        raise
    if reply.status < 400:
        submissions.finish(submission, _packed(reply))
    else:
        submissions.abandon(submission)
    return reply


def was_answered(request: Request, token: str) -> bool:
    """Whether a form whose sign-in has ended took effect a moment ago. It may have ended that sign-in itself."""
    return request.platform.submissions.answer(_submission(request, token)) is not None


def _submission(request: Request, token: str) -> "Submission":
    from skillyard_core.sign_in.submissions import Submission

    return Submission(token, json.dumps([request.segments, request.query]).encode() + request.body)


def _packed(reply: Reply) -> bytes:
    head = json.dumps([reply.status, reply.headers, reply.cookies, isinstance(reply.body, str)])
    return b"%b\n%b" % (head.encode(), reply.body.encode() if isinstance(reply.body, str) else reply.body)


def _unpacked(packed: bytes) -> Reply:
    head, _, body = packed.partition(b"\n")
    status, headers, cookies, is_text = json.loads(head)
    return Reply(status, body.decode() if is_text else body, headers, tuple(cookies))
