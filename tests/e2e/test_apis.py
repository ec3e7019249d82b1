"""An API's operations on the running stack: its own function and secret, an approval, and files both ways."""

from tests.e2e.stack import eventually
from tests.loopback import Listener

LABEL = b"%PDF-1.7\n\0\xff a label"


def test_a_file_that_one_operation_answers_is_sent_by_another_once_approved(stack):
    courier = stack.client(stack.key(agent="courier", person=stack.person()))
    about = {"content-type": "application/pdf", "content-disposition": 'attachment; filename="../label 7.pdf"'}
    with Listener(stack.ports["depot"]) as depot:
        depot.answers["/v1/parcels/7/label"] = lambda _: (200, LABEL, about)
        fetched = stack.call("depot__getLabel", {"id": 7}, client=courier)["result"]
        (file,) = fetched["files"]
        held = stack.call("depot__replaceLabel", {"id": 8, "body": {"label": file["url"], "note": "é"}}, client=courier)
        assert (held["status"], len(depot.received)) == ("pending_approval", 1)
        stack.admin.post(f"/v1/approvals/{held['id']}/decision", json={"decision": "approve"}).raise_for_status()
        done = stack.finished(held, client=courier)

    assert fetched["data"] == {"status": 200, "body": None}
    assert (file["name"], file["media_type"], file["size"]) == ("label 7.pdf", "application/pdf", len(LABEL))
    assert done["result"]["data"] == {"status": 200, "body": "ok"}
    (put,) = depot.at("/v1/parcels/8/label")
    assert (put.method, put.headers["authorization"]) == ("PUT", "Bearer tok-of-the-depot-9034")
    assert put.parts() == [("label", "application/pdf", LABEL), ("note", None, "é".encode())]
    assert b'filename="label 7.pdf"' in put.body
    assert eventually(lambda: "PUT /parcels/{id}/label: 200" in stack.cli("logs", "depot").stdout)
