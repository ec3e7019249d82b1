"""Skills as the catalog table keeps them."""

from tests.api.yard import code_skill, ok


def versions(yard, name):
    return [item["version"] for item in ok(yard.admin.get(f"/v1/skills/{name}/versions"))["items"]]


def test_a_deploy_records_only_changed_skills_and_versions_count_on_after_a_removal(yard):
    second = code_skill("note", "low", version="2.0.0")
    yard.deploy(second)
    assert (versions(yard, "note"), versions(yard, "echo")) == ([2, 1], [1])
    assert ok(yard.agent.get("/v1/skills/note"))["declared_version"] == "2.0.0"
    yard.deploy(dict.fromkeys(second))
    assert yard.post("note").status_code == 404
    yard.deploy(code_skill("note", "low"))  # as a rollback does
    assert (versions(yard, "note"), yard.call("note")["version"]) == ([3, 2, 1], 3)


def test_a_skill_too_large_for_an_item_is_called_like_any_other(yard):
    yard.deploy(code_skill("wide", inputs={f"field_{n}": f"string? ({'long ' * 200})" for n in range(500)}))
    assert yard.call("wide", {"field_499": "x"})["status"] == "succeeded"
