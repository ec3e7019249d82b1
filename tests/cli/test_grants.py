"""`skillyard grants`."""

from tests.api.grants.client import App
from tests.api.grants.conftest import FILES
from tests.api.router.pages.visitor import Visitor


def test_an_admin_lists_someones_grants_and_ends_one(yard, skillyard):
    yard.deploy(FILES)
    app = App(yard)
    tokens = app.sign_in(Visitor(yard, yard.key(person=yard.person("dana", roles=["approver"]))))
    assert skillyard("grants", "list", "--json").json["items"] == []
    id, client, agent = skillyard("grants", "list", "--person", "dana").said.splitlines()[-1].split()[:3]
    assert (client, agent, app.status(tokens)) == ("Desk", "assistant", 200)
    assert skillyard("grants", "end", id, "--yes").said == f"Ended {id}.\n"
    assert app.status(tokens) == 401
