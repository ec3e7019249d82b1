"""An OAuth token is an agent's credential: how a client learns to get one, and what it may then do."""

import time

import pytest

from tests.api.grants.client import App
from tests.api.router.pages.visitor import Visitor, link_of
from tests.api.sign_in.issuer import RESOURCE, Member, account, answer, bearer
from tests.api.yard import URL, ok, refusal
from tests.mcp_clients import Wire

METADATA = "/.well-known/oauth-protected-resource"


def ask_to_pay(yard, token):
    bearer(yard, token).call("pay")
    return ok(yard.admin.get("/v1/approvals", params={"status": "pending"}))["items"][0]


def key_of(yard, issuer, claims):
    keys = ok(yard.admin.get("/v1/keys"))["items"]
    [key] = [each for each in keys if each["sign_in"] == issuer.identity(claims)]
    return key


def test_a_client_without_a_token_is_led_to_the_issuer(yard, issuer):
    reply, address = bearer(yard, None).post("tools/list"), f"{URL}{METADATA}/agents/assistant/mcp"
    assert reply.status_code == 401
    assert reply.headers["www-authenticate"] == f'Bearer resource_metadata="{address}", scope="openid email profile"'
    document = ok(yard.client().get(address))
    assert (document["resource"], document["authorization_servers"]) == (RESOURCE, [issuer.url])
    assert ok(yard.client().get(METADATA)) == document


@pytest.mark.parametrize("agent", ["narrow", "nobody"])
def test_an_agent_that_names_no_groups_offers_no_oauth(yard, issuer, agent):
    assert bearer(yard, None, agent).post("tools/list").headers["www-authenticate"] == "Bearer"
    assert yard.client().get(f"{METADATA}/agents/{agent}/mcp").status_code == 404
    token = issuer.token(account("staff", "it"), aud=f"{URL}/agents/{agent}/mcp")
    assert answer(bearer(yard, token, agent))[0] in (403, 404)


def test_without_the_setting_nothing_is_offered_and_earlier_sign_ins_end(yard, issuer, redeploy):
    wire, member = bearer(yard, issuer.token(account("staff"))), Member(yard, issuer, account("leads"))
    assert (answer(wire)[0], member.signed_in) == (200, True)
    redeploy({"config/skillyard.yaml": ""})
    assert (answer(wire)[0], member.signed_in) == (401, False)
    assert yard.client().get(METADATA).status_code == 404
    assert not [link for link in member.open("/sign-in").links if "oidc" in link]
    assert member.open("/sign-in/oidc").status == 404


def test_the_agents_file_says_who_may_use_it(yard, issuer, redeploy):
    staff, guest = (bearer(yard, issuer.token(each)) for each in (account("staff"), account("it", "*")))
    assert answer(guest) == (403, "You are in none of the `allowed_groups` of the agent `assistant`.")
    assert answer(staff)[0] == 200
    redeploy({"agents/assistant.yaml": "name: assistant\nallowed_groups: [it]\n"})
    assert (answer(staff)[0], answer(guest)[0]) == (403, 200)
    redeploy({"agents/assistant.yaml": "name: assistant\nallowed_groups: ['*']\n"})
    assert answer(bearer(yard, issuer.token(account(groups=None))))[0] == 200


def test_a_token_never_decides_or_administers_whatever_its_groups(yard, issuer):
    token = issuer.token(account("staff", "it", "leads", "board"))
    run, client = ask_to_pay(yard, token), yard.client(token)
    assert refusal(yard.decide(run, client=client))[0] == refusal(client.get("/v1/people"))[0] == 401
    assert answer(Wire(client))[0] == 401
    assert client.post(link_of(run), data={"decision": "approve"}).headers["location"].startswith("/sign-in")
    assert Visitor(yard).sign_in(token).path == "/sign-in"
    assert answer(bearer(yard, token, headers={"Skillyard-Person": "owner"}))[0] == 403
    assert (yard.run(run)["status"], yard.invocations) == ("pending_approval", [])


def test_groups_give_an_agents_person_their_roles(yard, issuer):
    chief = account("staff", "board")
    assert "board" not in bearer(yard, issuer.token(account("staff"))).tools()
    assert not bearer(yard, issuer.token(chief)).call("board")["isError"]
    [call] = yard.invocations
    assert (call["caller"]["person"], call["caller"]["roles"]) == (chief["email"], ["ceo"])


def test_a_held_run_outlasts_the_token_that_asked_for_it(yard, issuer):
    ana = account("staff")
    run = ask_to_pay(yard, issuer.token(ana))
    yard.clock.advance(3_600)
    yard.platform = yard.cold_start()
    ok(yard.decide(run))
    assert yard.run(run)["status"] == "succeeded"
    assert run["caller"] == {"agent": "assistant", "person": ana["email"], "space": None}


def test_a_held_run_goes_stale_when_its_persons_group_loses_the_agent(yard, issuer, redeploy):
    run = ask_to_pay(yard, issuer.token(account("staff")))
    redeploy({"agents/assistant.yaml": "name: assistant\npinned_skills: ['*']\nallowed_groups: [it]\n"})
    ok(yard.decide(run))
    assert (yard.run(run)["status"], yard.invocations) == ("stale", [])


def test_the_issuers_latest_word_on_groups_binds_earlier_tokens_too(yard, issuer):
    ana = account("staff", "board")
    earlier = issuer.token(ana, iat=int(time.time()) - 60)
    assert "board" in bearer(yard, earlier).tools()
    assert "board" not in bearer(yard, issuer.token(ana, groups=["staff"])).tools()
    yard.platform = yard.cold_start()
    assert "board" not in bearer(yard, earlier).tools()


def test_revoking_the_key_ends_the_tokens_issued_until_then(yard, issuer):
    ana = account("staff")
    wire = bearer(yard, issuer.token(ana))
    assert answer(wire)[0] == 200
    ok(yard.admin.delete(f"/v1/keys/{key_of(yard, issuer, ana)['id']}"))
    assert answer(wire)[0] == 401
    assert answer(bearer(yard, issuer.token(ana, iat=int(time.time()) + 20)))[0] == 200
    yard.platform = yard.cold_start()
    assert answer(wire) == (401, "This sign-in was revoked. Sign in again.")


def test_a_disabled_person_is_refused_with_any_token(yard, issuer):
    ana = account("staff")
    wire = bearer(yard, issuer.token(ana))
    assert answer(wire)[0] == 200
    yard.person(ana["email"], identities=[issuer.identity(ana)], disabled=True)
    assert answer(wire)[0] == 401
    assert answer(bearer(yard, issuer.token(ana))) == (403, "You are disabled here. An admin can enable you.")


def test_a_token_without_an_address_needs_the_issuers_profile_or_one_sign_in_to_the_pages(yard, issuer):
    ana, bo = account("staff"), account("staff")
    issuer.user_info = ana
    thin = [bearer(yard, issuer.token(each, email=None, email_verified=None)) for each in (ana, bo)]
    assert answer(thin[0])[0] == 200
    assert answer(thin[1]) == (403, f"Sign in once at {URL}/console, so that Skillyard learns who you are.")
    assert Member(yard, issuer, bo).signed_in
    assert answer(thin[1])[0] == 200


def test_under_mcp_sign_in_a_grant_follows_the_issuers_latest_word_on_groups(yard, issuer, redeploy):
    redeploy(settings={"mcp_sign_in": True})
    ana, app = account("staff", "board"), App(yard)
    assert ok(app.http.get(METADATA))["authorization_servers"] == [URL]
    assert answer(bearer(yard, issuer.token(ana)))[0] == 200  # clients from before the switch go on working

    member = Member(yard, issuer, ana, to=app.http.get(app.link(state="%; " * 300)).headers["location"])
    back = app.answer(member, member.page).params
    tokens = ok(app.redeem(back["code"]))
    assert (back["state"], "board" in app.wire(tokens).tools()) == ("%; " * 300, True)
    Member(yard, issuer, ana | {"groups": ["staff"]})
    assert "board" not in app.wire(tokens).tools()
    Member(yard, issuer, ana | {"groups": []})
    assert app.status(tokens) == 403
