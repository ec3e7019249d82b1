"""Someone who teaches an agent, on the platform in process or on the running stack."""

import json

from tests.api.yard import ok

WHEN = "Use when the user asks for it."


class Teacher:
    """`agent` acts for them, and `own` holds their personal key. With `space`, they work on its shared scope."""

    def __init__(self, yard, id=None, *, space=None, agent="assistant", **fields):
        self.yard, self.id = yard, yard.person(id, spaces=[space] if space else [], **fields)
        self.agent = yard.client(yard.key(agent=agent, person=self.id, **({"space": space} if space else {})))
        self.own = yard.client(yard.key(person=self.id))
        self.scope = "channel" if space else "personal"

    def post(self, tool, headers=None, **input):
        body = {"input": {"scope": self.scope, **input}}
        return self.agent.post(f"/v1/skills/skills__{tool}/runs", json=body, headers=headers)

    def ask(self, tool, **input):
        """The run."""
        return ok(self.post(tool, **input))

    def do(self, tool, **input):
        """The data of a call that needs no approval."""
        return data(self.ask(tool, **input))

    def offer(self, name, instructions="Do it well.", mode="on-demand", description=WHEN, **more):
        return self.post("create", name=name, instructions=instructions, mode=mode, description=description, **more)

    def save(self, *arguments, **more):
        return data(ok(self.offer(*arguments, **more)))

    def publish(self, skill, version):
        return self.ask("publish", **named(skill), version=version)

    def decide(self, run, decision="approve"):
        return self.own.post(f"/v1/approvals/{run['id']}/decision", json={"decision": decision})

    def approved(self, run, by=None):
        """The run once it has ended."""
        assert run["status"] == "pending_approval", run
        ok((by or self).decide(run))
        return ok(self.agent.get(f"/v1/runs/{run['id']}", params={"wait": 25}))

    def outdated(self, run):
        """Whether the run has ended `stale`, and can no longer be approved."""
        return (ok(self.agent.get(f"/v1/runs/{run['id']}"))["status"], self.decide(run).status_code) == ("stale", 409)

    def skills(self, **input):
        return {skill["name"]: skill for skill in self.do("list", **input)["skills"]}

    def prompt(self):
        return ok(self.agent.get("/v1/prompt"))["text"]

    def load(self, name):
        return ok(self.agent.post("/v1/skills/load_skill/runs", json={"input": {"name": name}}))["result"]

    def found(self, query):
        run = ok(self.agent.post("/v1/skills/search_skills/runs", json={"input": {"query": query}}))
        return [skill["name"] for skill in data(run)["results"]]


def named(skill):
    return {"id": skill["id"], "name": skill["name"]}


def data(run):
    assert run["status"] == "succeeded", json.dumps(run)
    return run["result"]["data"]
