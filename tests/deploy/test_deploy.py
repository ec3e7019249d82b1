"""`deploy`, `diff` and `destroy`, with the real CDK CLI and the layout for AWS, against the emulator."""

import json
import platform

import httpx
import pytest

from skillyard_cli.aws.deployment import Deployment
from skillyard_cli.doctor import mail
from skillyard_cli.local.emulator import Emulator
from skillyard_core.aws.names import Names
from skillyard_infra.bundling.machines import HOST_PYTHON
from tests.e2e.stack import eventually, free_port, make_project, run_cli

pytestmark = pytest.mark.proof

# The emulator runs every function on this machine's Python, whatever its runtime says.
STAGES = f"""
stages:
  prod:
    python: "{HOST_PYTHON}"
    architecture: {"x86_64" if platform.machine() == "x86_64" else "arm64"}
    notifications: {{ops: {{type: email, to: [ops@example.com]}}}}
  elsewhere: {{account: "111122223333"}}
"""


class WithoutIam(Emulator):
    """On AWS the buckets refuse plain HTTP, which is all that the emulator speaks here. `dev`'s tests cover IAM."""

    def environment(self):
        return super().environment() | {"AUTH": "false"}


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    emulator = WithoutIam(tmp_path_factory.mktemp("aws"), free_port())
    with emulator.running(print):
        emulator.wait_until_ready()
        yield emulator


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "my project"
    make_project(root)
    with (root / "config/skillyard.yaml").open("a") as settings:
        settings.write(STAGES)
    return root


@pytest.fixture
def skillyard(aws, project, tmp_path):
    environment = {"AWS_ENDPOINT_URL": aws.url, "CDK_HOME": str(tmp_path / "cdk"), "NO_COLOR": "1"}
    return lambda *arguments, **more: run_cli(project, *arguments, environment=environment | more)


def refusal(result):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    return " ".join((result.stdout + result.stderr).split())


def fail_to_create(deployment):
    """Leaves the stack as a first deploy that was rolled back would."""
    bus = {"Type": "AWS::Events::EventBus", "Properties": {"Name": "taken"}}
    template = json.dumps({"Resources": {"One": bus, "Two": bus | {"DependsOn": "One"}}})
    deployment.account.client("cloudformation").create_stack(StackName=deployment.names.stack, TemplateBody=template)
    eventually(lambda: deployment.describe()["StackStatus"] == "ROLLBACK_COMPLETE")
    assert deployment.resources("AWS::Events::EventBus") == []


def test_a_stage_is_bootstrapped_deployed_at_the_second_try_called_compared_and_destroyed(aws, project, skillyard):
    (project / ".env").write_text("SLACK_BOT_TOKEN=from-the-laptop\n")
    (project / ".env.prod").write_text("SLACK_BOT_TOKEN=for-production\n")
    deployment = Deployment(Names("skillyard", "prod"), endpoint=aws.endpoint)
    fail_to_create(deployment)

    deployed = skillyard("deploy", "--stage", "prod", "--bootstrap", "--yes")

    said = deployed.stdout + deployed.stderr
    assert deployed.returncode == 0, said
    assert deployment.resources("AWS::CloudFormation::Stack")
    assert f"Skillyard is at {deployment.url()}" in said
    assert "skillyard connect --stage prod --issue-admin" in said
    assert "for-production" not in said
    vault = deployment.account.client("secretsmanager")
    secret = vault.get_secret_value(SecretId=f"{deployment.names.skill_secrets}slack_bot_token")
    assert secret["SecretString"] == "for-production"

    headers = {"Host": httpx.URL(deployment.url()).netloc, "Authorization": f"Bearer {deployment.issue_admin()}"}
    with httpx.Client(base_url=aws.url, headers=headers, trust_env=False, timeout=60) as api:
        assert len(api.get("/v1/keys").json()["items"]) == 1, "the deploy itself made no key"
        meeting = {"time": "2027-03-01T09:00", "from_timezone": "Europe/Paris", "to_timezone": "Asia/Tokyo"}
        run = api.post("/v1/skills/convert-time/runs", json={"input": meeting}).json()
    assert run["result"]["data"]["time"] == "2027-03-01T17:00:00+09:00"

    assert list(mail.subscriptions(deployment)) == [("ok", "ops@example.com is subscribed to skillyard_prod_mail_ops.")]
    [subscription] = deployment.resources("AWS::SNS::Subscription")
    deployment.account.client("sns").unsubscribe(SubscriptionArn=subscription)
    assert "is no longer subscribed" in next(mail.subscriptions(deployment))[1]

    manifest = project / "skills/convert-time/skill.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"timeout": 67_000}))
    compared = skillyard("diff", "--stage", "prod")
    assert compared.returncode == 0, compared.stderr
    assert "[+] 77" in compared.stdout + compared.stderr

    tables = deployment.resources("AWS::DynamoDB::Table")
    destroyed = skillyard("destroy", "--stage", "prod", "--yes")
    assert destroyed.returncode == 0, destroyed.stderr
    assert deployment.describe() is None
    assert sorted(deployment.account.client("dynamodb").list_tables()["TableNames"]) == sorted(tables)
    assert all(table in destroyed.stdout for table in tables)


def test_a_region_without_a_bootstrap_is_told_how_to_get_one(skillyard):
    said = refusal(skillyard("deploy", "--stage", "prod", AWS_REGION="eu-north-1"))
    assert "eu-north-1 is not bootstrapped" in said
    assert "skillyard deploy --stage prod --bootstrap" in said


def test_credentials_for_another_account_deploy_nothing(skillyard):
    assert "belongs in account 111122223333" in refusal(skillyard("deploy", "--stage", "elsewhere"))


def test_a_mistyped_stage_is_not_a_new_deployment(skillyard):
    assert 'has no stage "prd"' in refusal(skillyard("deploy", "--stage", "prd"))


def test_destroying_what_is_not_there_says_so(skillyard):
    assert "skillyard-default is not deployed" in refusal(skillyard("destroy", "--yes"))


def test_a_folder_without_a_project_cannot_empty_a_deployment(tmp_path):
    assert "holds no project" in refusal(run_cli(tmp_path, "deploy"))
