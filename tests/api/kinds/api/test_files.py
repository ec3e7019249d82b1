"""A binary answer becomes a file of the result, which another operation can send."""

from urllib.parse import urlsplit

from skillyard_core.aws.names import BUCKET_VARIABLE
from tests.api.cloud import ENVIRONMENT
from tests.descriptions import TEXT, body, operation, record, shop

LABEL = b"%PDF-1.7\n\0\xff a label"


def test_a_binary_answer_is_a_file_that_can_be_sent_as_a_part_or_as_a_body(yard, deploy, server):
    form = body(record(label=TEXT | {"format": "binary"}), "multipart/form-data")
    item = {"get": operation("get"), "post": operation("post", requestBody=form)}
    deploy(
        shop({"/label": item | {"put": operation("put", requestBody=body({}, "image/*"))}}, entry={"url": server.url})
    )
    stores, name = yard.platform.stores, yard.platform.stores.names.api_function("shop")
    function = yard.functions[name]

    def with_the_bucket_on_loopback(event):
        [slot] = event["file_slots"]
        key = slot["fields"]["key"]
        slot["url"] = f"{server.url}/slot"
        for file in event["files"]:
            stored = stores.bucket.get(urlsplit(file["get"]).path.removeprefix(f"/{ENVIRONMENT[BUCKET_VARIABLE]}/"))
            server.answers["/stored"], file["get"] = lambda _, stored=stored: (200, stored), f"{server.url}/stored"
        reply = function(event)
        if "files" in reply["result"]:
            stores.bucket.put(key, server.at("/slot")[-1].parts()[-1][2])
        return reply

    yard.functions[name] = with_the_bucket_on_loopback
    about = {"content-type": "application/pdf", "content-disposition": 'attachment; filename="../label 7.pdf"'}
    server.answers["/label"] = lambda got: (200, LABEL, about) if got.method == "GET" else (204, b"")

    (file,) = yard.call("shop__get")["result"]["files"]
    yard.call("shop__post", {"body": {"label": file["url"]}})
    yard.call("shop__put", {"body": file["url"]})

    assert (file["name"], file["media_type"], file["size"]) == ("label 7.pdf", "application/pdf", len(LABEL))
    _, post, put = server.at("/label")
    assert post.parts() == [("label", "application/pdf", LABEL)]
    assert (put.headers["content-type"], put.body) == ("application/pdf", LABEL)
