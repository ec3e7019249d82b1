"""Signs a browser in, with a key or by single sign-on, and out again."""

import hmac
import re
from urllib.parse import quote

from skillyard_core.errors import InvalidInput, Unauthenticated
from skillyard_core.identity.model import Credential, key_id_of
from skillyard_core.limits import PAGE_ADDRESS_LENGTH
from skillyard_core.sign_in.model import LIFETIME, Attempt, SignIn
from skillyard_functions.router.http import Reply, Request, Routes
from skillyard_functions.router.pages import cookies, drafts, repeats
from skillyard_functions.router.pages.rendering import link, page_reply, redirect, render
from skillyard_functions.router.pages.requests import Form, PageRequest

routes = Routes()

HOME = "/console"
_OWN_PAGE = re.compile(r"/(approvals|console)([/?][!-~]*)?")

_ATTEMPT_SECONDS = 900
_ATTEMPT_COOKIE = re.compile(r"([0-9a-f]{64})\.(.*)")
_AS_IT_IS = "/?&=%+:@"  # an address means the same when the rest is escaped, and a cookie can then hold it


def current(request: Request) -> SignIn | None:
    """Returns the sign-in that the browser's cookie stands for, if it still holds."""
    token = cookies.read(request, cookies.SESSION)
    return request.platform.sessions.resume(token) if token else None


def redirect_to_sign_in(request: Request) -> Reply:
    """Sends a browser to the sign-in, whether or not its page exists, so that a link tells its holder nothing."""
    if request.method == "POST":
        return _after_ended_sign_in(request)
    return redirect(link("/sign-in", next=own_page(link(quote(request.path), **request.query))))


def _after_ended_sign_in(request: Request) -> Reply:
    """Leads through the sign-in back to the form, since what it sent cannot be sent again."""
    if request.path == "/sign-out":
        return _signed_out(request, Form.of(request))
    token = cookies.read(request, cookies.SESSION)
    done = bool(token) and repeats.was_answered(request, token)
    draft = () if done else drafts.keeping(request)
    path = request.path if draft else "/".join(request.path.split("/")[:3])
    destination = own_page(link(quote(path), **request.query if path == request.path else {}))
    return redirect(link("/sign-in", next=destination, why="done" if done else "kept" if draft else "ended"), *draft)


@routes.add("GET", "/sign-in", public=True)
def show_sign_in(request: Request) -> Reply:
    if current(request):
        return redirect(own_page(request.query.get("next")))
    return _page(request, Form({"next": request.query.get("next", "")}))


@routes.add("POST", "/sign-in", public=True)
def sign_in_with_key(request: Request) -> Reply:
    form = Form.of(request)
    key = form.get("key").strip()
    with form.attempt():
        if key_id_of(key) is None:
            raise InvalidInput.of("key", "This is not a whole key. A key starts with `sy_` and has 84 characters.")
        try:
            return _start_session(request, Credential.of(key), form.get("next"))
        except Unauthenticated as refusal:
            raise Unauthenticated(f"{refusal.message} Ask an admin for a new one.") from None
    return _page(request, form)


@routes.add("GET", "/sign-in/oidc", public=True)
def to_issuer(request: Request) -> Reply:
    form = Form({"next": request.query.get("next", "")})
    with form.attempt():
        return _begin_single_sign_on(request)
    return _page(request, form)


@routes.add("GET", "/sign-in/oidc/callback", public=True)
def from_issuer(request: Request) -> Reply:
    form = Form()
    with form.attempt():
        return _start_session(request, *_finish_single_sign_on(request))
    return _page(request, form)


def _start_session(request: Request, credential: Credential, destination: str | None) -> Reply:
    """Starts a session and sets its cookie. Every way of signing in ends here."""
    sign_in = request.platform.sessions.start(credential)
    if earlier := cookies.read(request, cookies.SESSION):
        request.platform.sessions.end(earlier)
    return redirect(
        own_page(destination), cookies.setting(request, cookies.SESSION, sign_in.token, int(LIFETIME.total_seconds()))
    )


@routes.add("POST", "/sign-out")
def sign_out(request: PageRequest) -> Reply:
    request.platform.sessions.end(request.sign_in.token)
    return _signed_out(request, request.form)


def _signed_out(request: Request, form: Form) -> Reply:
    """Keeps the page that they were on, for whoever signs in next."""
    address = link("/sign-in", next=own_page(form.get("next")), why="left")
    return redirect(address, cookies.clearing(request, cookies.SESSION))


def _page(request: Request, form: Form) -> Reply:
    destination = own_page(form.get("next"))
    issuer = link("/sign-in/oidc", next=destination) if request.platform.single_sign_on.provider() else None
    html = render("sign_in.html", form=form, destination=destination, issuer=issuer, why=request.query.get("why"))
    return page_reply(request, html, form.status)


def own_page(asked: str | None) -> str:
    """Returns the address if it is one of our pages, and else the console: never another site."""
    return asked if asked and len(asked) <= PAGE_ADDRESS_LENGTH and _OWN_PAGE.fullmatch(asked) else HOME


def _begin_single_sign_on(request: Request) -> Reply:
    """Sends the browser to the issuer. This is the code flow with PKCE, bound to one browser by a cookie."""
    attempt, following = Attempt(), own_page(quote(request.query.get("next", ""), safe=_AS_IT_IS))
    location = request.platform.single_sign_on.begin(attempt)
    cookie = cookies.setting(request, cookies.ATTEMPT, f"{attempt.seed}.{following}", _ATTEMPT_SECONDS)
    return Reply(303, headers={"location": location, "referrer-policy": "no-referrer"}, cookies=(cookie,))


def _finish_single_sign_on(request: Request) -> tuple[Credential, str]:
    """Returns who signed in, and the `next` that they set out with, unchecked."""
    kept = _ATTEMPT_COOKIE.fullmatch(cookies.read(request, cookies.ATTEMPT))
    if kept is None or not hmac.compare_digest(
        Attempt(kept[1]).state.encode(), request.query.get("state", "").encode()
    ):
        raise Unauthenticated("This sign-in began in another browser or tab, or too long ago. Sign in again.")
    if "code" not in request.query:
        error = request.query.get("error", "no code")[:80]
        raise Unauthenticated(f"The sign-in service did not sign you in ({error}).")
    return request.platform.single_sign_on.finish(Attempt(kept[1]), request.query["code"]), kept[2]
