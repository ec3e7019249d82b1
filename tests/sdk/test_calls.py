"""What a skill's function answers, and what its handler is given."""

import json
import time

import pytest

from tests.sdk.lambda_host import on_both


@on_both
def test_a_handler_gets_the_whole_context(function):
    result = function.run(
        """
        return ok([ctx.run_id, vars(ctx.caller), vars(ctx.agent_persona), ctx.self_email, ctx.contacts])
        """,
        """
        const { displayName: display_name, title = null, emailSignature: email_signature } = ctx.agentPersona;
        return ok([ctx.runId, ctx.caller, { display_name, title, email_signature }, ctx.selfEmail, ctx.contacts]);
        """,
        caller={"agent": "a", "person": "ada", "roles": ["ceo"], "space": "ops", "from_a_later_release": 1},
        agent_persona={"display_name": "Zoë", "title": None, "email_signature": "Z", "from_a_later_release": 1},
        self_email="me@example.com",
        from_a_later_release=1,
    )
    assert result["data"] == [
        function.run_id,
        {"agent": "a", "person": "ada", "roles": ["ceo"], "space": "ops"},
        {"display_name": "Zoë", "title": None, "email_signature": "Z"},
        "me@example.com",
        None,
    ]


@on_both
def test_contacts_come_with_their_permission(deploy):
    function = deploy(permissions=["contacts:read"])
    names = {"p1": "Zoe Strassenbahn", "p2": "Zoë Strauß", "p3": "Ada", "p4": "Anna Zoe", "p5": "Zoe", "p6": "Zoey"}
    function.people = [{"id": id, "name": name} for id, name in names.items()]
    function.people.append({"id": "gone", "name": "Zoe", "disabled": True})
    result = function.run(
        """
        searches = (["ZOE"], ["strauss"], ["zoe", 1], [""])
        found = [[each.id for each in ctx.contacts.search(*asked)] for asked in searches]
        return ok([found, vars(ctx.contacts.get("p3")), ctx.contacts.get("gone"), ctx.contacts.get(None)])
        """,
        """
        const { get, search } = ctx.contactService;
        const found = await Promise.all([["ZOE"], ["strauss"], ["zoe", 1], [""]].map((asked) => search(...asked)));
        return ok([found.map((all) => all.map((each) => each.id)), await get("p3"), await get("gone"), await get()]);
        """,
    )
    ada = {"id": "p3", "name": "Ada", "emails": [], "identities": [], "roles": [], "spaces": [], "attributes": {}}
    assert result["data"] == [[["p5", "p4", "p1", "p2", "p6"], ["p2"], ["p5"], []], ada, None, None]


@on_both
def test_a_worker_stays_warm_through_failures_and_exceptions(function):
    function.run("kept[:] = ['warm']; return ok()", "kept[0] = 'warm'; return ok()")
    assert function.run("return fail('no')") == {"success": False, "error": "no", "code": "skill_failed"}
    assert function.run("raise KeyError('x')", "throw new Error('x')")["code"] == "skill_error"
    assert function.run("return ok(kept)")["data"] == ["warm"]


def test_an_async_handler_imports_shared_code_and_keeps_its_loop(deploy):
    handler = """
        import asyncio
        from _shared.words import GREETING

        async def execute(ctx):
            await asyncio.sleep(0)
            return {"success": True, "data": [GREETING, id(asyncio.get_running_loop())]}
    """
    function = deploy({"handler.py": handler, "_shared/words.py": "GREETING = 'hello'"})
    first = function.invoke()
    assert first["result"]["data"][0] == "hello"
    assert function.invoke() == first


@on_both
def test_a_large_input_arrives_whole_and_a_large_result_is_bounded(function):
    source = function.either(
        "return ok([len(ctx.input['text']), ctx.input['text']])", "return ok([ctx.input.text.length, ctx.input.text])"
    )
    result = function.invoke(input={"source": source, "text": "é" * 500_000})["result"]
    assert result["truncated"] is True
    assert result["data"].startswith('[500000,"éé')
    assert len(json.dumps(result, ensure_ascii=False, separators=(",", ":"))) == 200_000


@pytest.mark.parametrize("changes", [{"terms": "t2"}, {"digest": "d2", "approved": True}])
@on_both
def test_a_call_allowed_for_another_skill_never_starts(function, changes, tmp_path):
    trace = tmp_path / "ran"
    source = f"{function.either('open', 'fs.openSync')}({str(trace)!r}, 'w')"
    assert function.invoke(input={"source": source}, **changes) == {"status": "stale"}
    assert not trace.exists()


@pytest.mark.parametrize("changes", [{"digest": "d2"}, {"approved": True}])
@on_both
def test_only_an_approved_call_is_bound_to_the_digest(function, changes):
    assert function.run("return ok(1)", **changes) == {"success": True, "data": 1}


@on_both
def test_only_a_late_reply_is_uploaded(deploy):
    function = deploy()
    function.run("return ok(1)", upload={"url": f"{function.url}/early", "after": time.time() + 60})
    late = function.run(
        "time.sleep(0.3); return ok(2)",
        "await sleep(300); return ok(2)",
        upload={"url": f"{function.url}/a", "after": time.time() + 0.2},
    )
    function.invoke(terms="t2", upload={"url": f"{function.url}/b", "after": 0})
    assert function.uploads == [("/a", {"status": "done", "result": late}), ("/b", {"status": "stale"})]


@on_both
def test_an_upload_is_tried_again(function):
    function.uploads, function.upload_statuses = [], [503]
    function.run("return ok(1)", upload={"url": f"{function.url}/run", "after": 0})
    assert [path for path, _ in function.uploads] == ["/run", "/run"]


@on_both
def test_a_failed_upload_loses_neither_the_reply_nor_its_signature(deploy):
    function = deploy()
    function.upload_statuses = [403] * 4
    assert function.run("return ok(1)", upload={"url": f"{function.url}/run?Signature=abc", "after": 0})["success"]
    assert "could not be uploaded: HTTP Error 403" in function.log()[-1]["message"]
    assert "Signature" not in function.log_text()


@on_both
def test_every_way_of_logging_gives_a_json_line_with_the_run(function):
    function.run(
        """
        import logging
        ctx.log.info("sent %d", 2, channel="ops")
        logging.getLogger("library").info("%s of them", 3)
        logging.error("plain")
        print("printed")
        print("complained", file=sys.stderr)
        subprocess.run(["echo", "from a child"])
        sys.stdout.write("unfinished")
        return ok()
        """,
        """
        ctx.log.info({ channel: "ops" }, "sent %d", 2);
        ctx.log.child({ part: "library" }).info("%s of them", 3);
        ctx.log.error("plain");
        console.log("printed");
        console.error("complained");
        children.execSync("echo from a child", { stdio: "inherit" });
        process.stdout.write("unfinished");
        return ok();
        """,
    )
    lines = function.log()
    assert lines[0] == {
        "level": "INFO",
        "message": "sent 2",
        "skill": "probe",
        "run_id": function.run_id,
        "channel": "ops",
    }
    assert {line["message"]: line["level"] for line in lines[1:]} == {
        "3 of them": "INFO",
        "plain": "ERROR",
        "printed": "INFO",
        "complained": "WARNING",
        "from a child": "INFO",
        "unfinished": "INFO",
    }


@on_both
def test_printing_more_than_a_pipe_holds_loses_nothing(function):
    function.run(
        "for number in range(3000): print(number, 'x' * 100)\nreturn ok()",
        "for (let number = 0; number < 3000; number++) console.log(number, 'x'.repeat(100)); return ok()",
    )
    assert [int(line["message"].split()[0]) for line in function.log()] == list(range(3000))
