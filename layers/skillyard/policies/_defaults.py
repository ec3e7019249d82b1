"""Who has which scopes, which changes wait for a person, and who that person may be."""

from skillyard.policies._model import Change, Principal, Response, Ruling, Scope, allow, ask, deny

PERSON_KEY = "person:"
SPACE_KEY = "space:"


def personal_scope(person: str) -> Scope:
    return Scope(name="personal", key=PERSON_KEY + person, label="you", owner=person)


def channel_scope(space: str) -> Scope:
    label = f"everyone in {space}"
    return Scope(name="channel", key=SPACE_KEY + space, label=label, shared=True, load_prefix="channel")


def space_of(scope: Scope) -> str | None:
    return scope.key.removeprefix(SPACE_KEY) if scope.key.startswith(SPACE_KEY) else None


def default_scopes(caller: Principal) -> list[Scope]:
    """Gives the scope `personal` to a person, and `channel` to a call from a space."""
    personal = [personal_scope(caller.person)] if caller.person else []
    return [*personal, channel_scope(caller.space)] if caller.space else personal


def default_approval_request(change: Change) -> Ruling:
    """Asks before a publish, a rollback or a removal, and before anything goes live in a shared scope."""
    if change.action == "remove":
        return ask("Removing a skill deletes every version of it for good.")
    if not change.alters_live:
        return allow()
    if not change.scope.shared:
        waits = change.action in ("publish", "rollback")
        return ask("This changes which version applies.") if waits else allow()
    texts = [skill.content for skill in change.skills if skill.content]
    size = sum(len(text.description) + len(text.instructions) for text in texts)
    if size > change.max_card_characters:
        return deny(
            f"Whoever approves a shared skill must be able to read all of it. This one has {size:,} characters with "
            f"its description, and an approval shows {change.max_card_characters:,}. Shorten it, or split it."
        )
    return ask(f"This changes the agent's instructions for {change.scope.label}.")


def default_approval_response(response: Response) -> Ruling:
    """Lets its asker decide a personal change, and another member of its space or an approver a shared one."""
    change, responder = response.change, response.principal
    asker = change.caller.person
    if responder.person is None:
        return deny("Only a person can decide this.")
    if not change.scope.shared:
        return allow() if responder.person == asker else deny("Only the person who asked can decide this.")
    if responder.person == asker:
        return deny("This was asked for you, so someone else has to decide it.")
    if "approver" in responder.roles:
        return allow()
    space = space_of(change.scope)
    # Where nobody asked, a member would be the only person involved, and may be the one who set the run going.
    if space is None or asker is None:
        return deny("This is decided by anyone with the role approver.")
    if space == responder.space or space in responder.spaces:
        return allow()
    return deny(f"This is decided by another member of {space}, or anyone with the role approver.")
