"""The starter project does what a new user is told it does."""

from pathlib import Path

import pytest

from skillyard_core.catalog.search import Index
from skillyard_core.project.loader import load_project
from skillyard_core.skills.model import RISK_SCORES


@pytest.fixture(scope="module")
def project():
    return load_project(Path(__file__).parents[2])


def test_the_assistant_pins_every_code_skill(project):
    [agent] = project.release.agents
    assert set(project.code) <= set(agent.pinned_skills)


def test_only_email_and_refunds_wait_for_approval_and_they_need_no_secret(project):
    autonomy = project.release.settings.autonomy
    waiting = {skill.name: skill.secrets for skill in project.release.skills if RISK_SCORES[skill.risk] > autonomy}
    assert waiting == {"refund-order": (), "send-email": ()}


def test_only_email_is_granted_anything_in_aws(project):
    granted = {name: [part["Action"] for part in code.statements] for name, code in project.code.items()}
    assert {name: actions for name, actions in granted.items() if actions} == {"send-email": [["ses:SendEmail"]]}


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("post message", "send-slack-message"),
        ("Slack", "send-slack-message"),
        ("send an email", "send-email"),
        ("what time is it in Tokyo", "convert-time"),
        ("read a web page", "web-fetch"),
        ("find a person's email address", "contact-lookup"),
    ],
)
def test_each_skill_is_found_by_what_it_does(project, query, name):
    assert Index.build(project.release.skills).rank(query)[0] == name
