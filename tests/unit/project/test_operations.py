"""How the `operations` settings and a skill's `vpc` are read."""

import pytest

from skillyard_core.project.loader import load_project
from skillyard_core.project.model import Domain, Operations, Throttle


@pytest.fixture
def read(tmp_path):
    def project(text):
        (tmp_path / "config").mkdir(exist_ok=True)
        (tmp_path / "config/skillyard.yaml").write_text(text)
        return load_project(tmp_path)

    return project


def test_values_as_a_console_shows_them_mean_the_plain_ones(read):
    project = read("operations:\n  domain: {name: Skills.Example.com., hosted_zone: /hostedzone/Z123}\n  alarms: a@b.c")
    assert project.problems == ()
    domain = Domain(name="skills.example.com", hosted_zone="Z123")
    assert project.target.operations == Operations(domain=domain, alarms=("a@b.c",))


@pytest.mark.parametrize(("rate", "burst"), [(20, 20), (9000, 1000)])
def test_the_burst_follows_the_rate_as_far_as_every_region_allows(read, rate, burst):
    throttle = read(f"operations: {{throttle: {{requests_per_second: {rate}}}}}").target.operations.throttle
    assert throttle == Throttle(requests_per_second=rate, burst=burst)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("operations: {log_retention_days: 45}", "use 30 or 60"),
        ("operations: {dashbord: true}", '"dashboard"'),
        ("operations: {alarms: true}", "must be a mail address, or the ARN of an SNS topic"),
        ("operations: {alarms: [arn:aws:sqs:eu-west-1:111122223333:queue]}", "the ARN of an SNS topic"),
        ("operations: {throttle: 100}", "the keys requests_per_second, burst"),
        ("operations: {throttle: {burst: 0}}", "from 1 to"),
        ("operations: {domain: skills.example.com}", "the keys name, certificate, hosted_zone"),
        ("operations: {domain: {name: skills.example.com}}", "name one in ACM, or name a hosted_zone"),
        ("operations: {domain: {name: 'https://skills.example.com', hosted_zone: Z1}}", "with no https://"),
        ("operations: {domain: {name: skills.example.com, hosted_zone: example.com}}", "the id of a hosted zone"),
        ("skills: {'*': {vpc: {subnets: subnet-0123abcd}}}", "security_groups: is missing"),
        ("skills: {'*': {vpc: {subnets: vpc-0123abcd, security_groups: sg-0123abcd}}}", "the id of a subnet"),
    ],
)
def test_a_mistake_gets_one_error_with_its_mend(read, text, message):
    [error] = read(text).errors
    assert message in error.message
