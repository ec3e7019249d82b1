"""Puts refusals into a person's words, where the API's are written for a program or a model."""

from datetime import timedelta
from typing import Any

from skillyard_core.errors import LimitReached, SkillyardError
from skillyard_core.identity.model import NotAnAdmin
from skillyard_functions.router.pages.formatting import span

# By code. `{}` is the API's own message.
_EXPLANATIONS = {
    "approval_not_found": "This approval does not exist, or it is not yours to see. Check that the link is whole, "
    "and that you are signed in as the person it was meant for.",
    "run_not_found": "This run does not exist, or it is not yours to see.",
    "skill_not_found": "This skill does not exist, or it is not open to you or to the chosen agent.",
    "invalid_cursor": "This link into a list is not whole. Open the list from its start.",
    "denied_by_rule": "A rule of this project forbids it. {}",
    "already_decided": "This no longer waits for a decision.",
    "not_cancellable": "It has started or ended meanwhile, so it can no longer be cancelled.",
    "needs_secrets": "This skill cannot run until its secrets are set.",
    "superseded": "Somebody else changed this at the same moment. Look at it again.",
    "idempotency_key_reused": "This form was sent already. Load the page again to make another call.",
}
_LABELS = {
    "days": "Expires",
    "emails": "Email addresses",
    "key": "Name",
    **{
        name: name.capitalize()
        for name in ("agent", "attributes", "id", "identities", "label", "name", "person", "reason", "score", "value")
    },
}
# By the type of pydantic's error.
_FAULTS = {
    "string_too_long": "may have at most {max_length:,} characters",
    "string_too_short": "must not be empty",
    "too_long": "may have at most {max_length:,} lines",
    "dict_type": 'must be a JSON object, such as {{"desk": 4}}',
}


def explanation(error: SkillyardError) -> str:
    if isinstance(error, NotAnAdmin):
        return "This is for admins only."
    if isinstance(error, LimitReached):
        return f"A limit is used up, and starts afresh in {span(timedelta(seconds=error.retry_after))}. {error.message}"
    return _EXPLANATIONS.get(error.code, "{}").format(error.message)


def label(field: str) -> str:
    """Returns what a form calls a field."""
    return _LABELS.get(field) or field.removeprefix("input.")


def fault(error: Any) -> str:
    """Words one of pydantic's errors."""
    if error["type"] == "string_pattern_mismatch" and error["loc"][0] == "emails":
        return "is not an email address"
    return _FAULTS.get(error["type"], "is not of the form that this field takes").format(**error.get("ctx", {}))
