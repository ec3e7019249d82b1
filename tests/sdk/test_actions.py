"""A function previews and loads when it is asked to, and takes neither for a call."""

from skillyard import _wire

HANDLER = """
from skillyard import ok

calls = []

def execute(ctx):
    calls.append(ctx.config["hosts"].pop())
    return ok(calls)

def preview(ctx):
    return ok([ctx.input, ctx.secret("key"), ctx.config])
"""
ASKING = {"terms": _wire.NO_TERMS, "upload": _wire.NO_UPLOAD}


def test_only_a_call_executes(deploy):
    config = {"hosts": ["a"]}
    function = deploy({"handler.py": HANDLER}, vault={"key": "hunter2"}, secrets=["key"], config=config)
    assert function.invoke(action="load", **ASKING)["result"] == {"success": True, "data": None}
    assert function.invoke(action="preview", input={"n": 1}, **ASKING)["result"]["data"] == [
        {"n": 1},
        "[REDACTED]",
        config,
    ]
    assert function.invoke(action="preview", digest="other", **ASKING) == {"status": "stale"}
    assert function.invoke(action="of-a-later-release") == {"status": "stale"}
    assert function.invoke(**ASKING) == {"status": "stale"}  # as a release that knows no actions reads it
    assert [function.invoke()["result"]["data"] for _ in range(2)] == [["a"], ["a", "a"]]
    assert function.uploads == []


def test_a_former_digest_counts_only_while_the_catalog_is_the_first_releases(deploy):
    function = deploy({"handler.py": "def execute(ctx): return {'success': True}"}, former_digest="d0")
    sent = [
        {"digest": "d0"},
        {"digest": "d0", "bundle_digest": "d1"},
        {"digest": "d0", "bundle_digest": "d0"},
        {"digest": "d2"},
    ]
    assert [function.invoke(approved=True, **each)["status"] for each in sent] == ["done", "done", "stale", "stale"]


def test_a_handler_that_cannot_load_says_why(deploy):
    result = deploy({"handler.py": "import not_installed"}).invoke(action="load", **ASKING)["result"]
    assert (result["code"], result["error"]) == ("skill_error", "ModuleNotFoundError: No module named 'not_installed'")


def test_a_handler_without_a_preview_says_so(function):
    assert function.invoke(action="preview", **ASKING)["result"]["code"] == "no_preview"
