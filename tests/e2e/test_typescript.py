"""A TypeScript skill on the running stack."""

from tests.loopback import Listener

HANDLER = "skills/post-note/handler.ts"


def test_a_handler_in_curias_form_runs_with_its_secret_and_keeps_it_in(stack):
    with Listener() as board:
        board.answers["/open"] = lambda _: (200, {"id": "n-1"})
        board.answers["/shut"] = lambda asked: (403, {"problem": asked.headers["authorization"]})
        posted, refused = (
            stack.call("post-note", {"board": board.url + at, "text": "Hi"}) for at in ("/open", "/shut")
        )

    assert stack.finished(posted)["result"] == {"success": True, "data": {"id": "n-1"}}
    assert stack.finished(refused)["result"]["error"] == "The board says: Bearer [REDACTED]"
    [received] = board.at("/open")
    assert (received.headers["authorization"], received.json()) == ("Bearer token-of-the-board", {"text": "Hi"})
    stack.wait_for_output(r'\[post-note\] INFO Pinning a note .*"Bearer \[REDACTED\]"')
    assert "token-of-the-board" not in stack.output


def test_an_edit_goes_live_and_a_mistake_is_shown_at_its_line(stack):
    original, mark = (stack.project / HANDLER).read_text(), len(stack.output)
    try:
        assert f"{HANDLER}:2: error: " in stack.edit({HANDLER: "// Unfinished.\nexport const = 1;"}, broken=True)
        stack.edit({HANDLER: "type Unused = 1;\n\nthrow new Error('no board');"})
        stack.wait_for_output("post-note cannot load: Error: no board", after=mark)
        stack.wait_for_output(rf"at {HANDLER}:3:7", after=mark)
    finally:
        stack.edit({HANDLER: original})
