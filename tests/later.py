"""Messages as a later release might send them, in the middle of an upgrade."""


def with_later_field(value, *, but=()):
    """Adds a field to every object at any depth, but not under the keys in `but`, which hold a user's own data."""
    if isinstance(value, list):
        return [with_later_field(item, but=but) for item in value]
    if not isinstance(value, dict):
        return value
    known = {key: item if key in but else with_later_field(item, but=but) for key, item in value.items()}
    return {"from_a_later_release": 1} | known


def a_release_ahead(function, *, but=()):
    """The function, with a later field in all that it is sent and all that it answers."""
    return lambda event: with_later_field(function(with_later_field(event, but=but)), but=but)
