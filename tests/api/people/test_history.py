"""Who is the same person, and what stays with them."""

import json

from skillyard_core.aws.tables import put
from tests.api.router.pages.visitor import Visitor
from tests.api.yard import ok


def naming(yard, person, key=None):
    return yard.client(key or yard.key(delegate=True, agent="assistant"), headers={"Skillyard-Person": person})


def stored_by_the_first_release(yard, id, **fields):
    data = {"id": id, "name": id, "emails": [], "identities": [], "roles": [], "tenure": "t", "revision": 1} | fields
    address = yard.platform.stores.directory.person_records.address(id)
    yard.platform.stores.tables.commit(put(address, {"data": json.dumps(data), "revision": data["revision"]}))


def test_someone_is_named_only_until_an_admin_saves_them_or_they_sign_in(yard):
    def named_only(*ids):
        return [yard.platform.stores.directory.person(id).named_only for id in ids]

    ana, bo = (ok(naming(yard, name).get("/v1/me"))["person"] for name in ("ana", "slack:U1"))
    stored_by_the_first_release(yard, "cy")
    stored_by_the_first_release(yard, "di", name="Di Lima")
    stored_by_the_first_release(yard, "ed", revision=2)
    assert named_only(ana, bo, "cy", "di", "ed", yard.person("flo")) == [True, True, True, False, False, False]
    yard.person(ana)
    for person in (bo, "cy"):
        Visitor(yard, yard.key(person=person))
    assert named_only(ana, bo, "cy") == [False, False, False]
