"""Reads and sets the pages' cookies, all confined in the same way."""

from skillyard_functions.router.http import Request

SESSION = "skillyard"
ATTEMPT = "skillyard_attempt"
DRAFT = "skillyard_draft"


def read(request: Request, name: str) -> str:
    return request.cookies.get(_full(request, name), "")


def setting(request: Request, name: str, value: str, seconds: int) -> str:
    # Lax, so that a link in a mail or a chat finds the person signed in.
    secure = "; Secure" if _over_tls(request) else ""
    return f"{_full(request, name)}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"


def clearing(request: Request, name: str) -> str:
    return setting(request, name, "", 0)


def _full(request: Request, name: str) -> str:
    # Every HTTP API of a region shares a parent domain. The prefix keeps the others from planting a cookie.
    return f"__Host-{name}" if _over_tls(request) else name


def _over_tls(request: Request) -> bool:
    return request.platform.links.url.startswith("https:")
