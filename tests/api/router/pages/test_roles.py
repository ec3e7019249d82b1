"""Each page shows, and each form does, only what the visitor's roles allow."""

import re

from skillyard_functions.router.pages.site import ROUTES
from tests.api.router.pages.visitor import Visitor, link_of
from tests.api.yard import ok

SIGNED_IN = [f"{route.method} {route.path}" for route in ROUTES if not route.public]
# Any other route is an admin's, so a new one fails here until it is either guarded or listed.
FOR_EVERYONE = re.compile(r"\w+ /(sign-out|approvals.*|console|console/(connections|consent|grants|runs|taught).*)")


def addresses(routes):
    for route in routes:
        method, path = route.split()
        path = path.replace("{name}", "echo").replace("{id}", "owner")
        yield method, re.sub(r"\{\w+\}", "x", path)


def test_signed_out_every_page_and_form_leads_to_the_sign_in(yard):
    for method, path in addresses(SIGNED_IN):
        reply = yard.admin.request(method, path)  # a key in a header is no sign-in
        assert (reply.status_code, reply.headers["location"].partition("?")[0]) == (303, "/sign-in"), path


def test_every_other_role_together_opens_no_page_and_sends_no_form_of_an_admin(yard, someone):
    ann = someone("ann", roles=["approver", "ceo"])
    fields = {"id": "new", "admin": "on", "score": "100", "person": "ann", "key": "k", "value": "v", "revision": "1"}
    before = ok(yard.admin.get("/v1/audit"))["items"]
    guarded = list(addresses(route for route in SIGNED_IN if not FOR_EVERYONE.fullmatch(route)))
    assert len(guarded) >= 19
    for method, path in guarded:
        page = ann.open(path) if method == "GET" else ann.post(path, **fields)
        assert (page.status, page.text.startswith("Your roles do not allow this")) == (403, True), path
    added = [record for record in ok(yard.admin.get("/v1/audit"))["items"] if record not in before]
    assert {(record["action"], record["actor"]["person"]) for record in added} == {("administration.refused", "ann")}


def test_every_link_that_someone_is_shown_opens_for_them(yard, owner, someone):
    dana = someone("dana")
    for skill in ("echo", "pay"):
        yard.call(skill, client=yard.client(yard.key(agent="assistant", person="dana")))
    seen = {}
    for visitor in (dana, owner):
        seen[visitor], ahead = set(), ["/console"]
        while ahead:
            page = visitor.open(address := ahead.pop())
            assert page.status == 200, address
            new = {link.partition("#")[0] for link in page.links} - seen[visitor] - {""}
            seen[visitor] |= new
            ahead += [link for link in new if "__" not in link and "skill=" not in link]  # more of the same
    assert {"/console/audit", "/console/servers", "/console/people/dana"} <= seen[owner] - seen[dana]


def test_a_person_sees_and_counts_only_the_runs_made_for_them(yard, someone):
    dana, admin = someone("dana", roles=["approver"]), someone("root", roles=["admin"])
    own = yard.call("echo", {"text": "mine"}, client=yard.client(yard.key(agent="assistant", person="dana")))
    other, held = yard.call("echo", {"text": "theirs"}), yard.call("pay")
    assert [link for link in dana.open("/console/runs").links if "run_" in link] == [f"/console/runs/{own['id']}"]
    assert dana.open(f"/console/runs/{other['id']}").status == 404
    assert dana.post(f"/console/runs/{held['id']}/cancel").status == 404
    assert "Calls 1 of 1 skill" in dana.open("/console").text
    assert "Calls 3 of 2 skills" in admin.open("/console").text
    assert "You cannot decide this" in admin.open(link_of(held)).text


def test_a_role_that_is_taken_away_is_gone_from_the_next_page(yard):
    root = Visitor(yard, yard.key(person=yard.person("root", roles=["admin"])))
    after = root.send(root.open("/console/people/root"), admin=None)
    assert (after.path, "/console/people" in after.links) == ("/console", False)
    assert root.open("/console/people").status == 403


def test_only_the_sign_in_and_the_assets_are_public():
    assert {route.path.split("/")[1] for route in ROUTES if route.public} == {"", "sign-in", "assets"}
