"""Jinja, held to plain data and to a budget. This module alone can be imported without loading Jinja."""

# Brackets a role line on its way through Jinja. No file that Skillyard reads can hold it.
MARK = "\0"


class Wording(str):
    """Output that stands in the template itself, as opposed to the value of an expression."""

    __slots__ = ()

    def __str__(self) -> str:
        return self  # Jinja calls str() on all that it puts out
