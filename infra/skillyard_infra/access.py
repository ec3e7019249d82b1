"""What a function may be allowed to do, each as statements in IAM's own JSON form."""

from collections.abc import Iterable, Sequence
from typing import Any

from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_s3 as s3

from skillyard_core.aws.names import Names
from skillyard_infra.arns import arn, secret_arn

Statements = list[dict[str, Any]]

TABLE_READS = ("BatchGetItem", "ConditionCheckItem", "GetItem", "Query")
# A transaction has no action of its own: it needs those of its parts.
TABLE_WRITES = ("BatchWriteItem", "DeleteItem", "PutItem", "UpdateItem")
NETWORK_INTERFACES = (
    "AssignPrivateIpAddresses",
    "CreateNetworkInterface",
    "DeleteNetworkInterface",
    "DescribeNetworkInterfaces",
    "DescribeSubnets",
    "UnassignPrivateIpAddresses",
)


def allow(service: str, actions: Iterable[str], resources: Sequence[str]) -> Statements:
    statement = {"Effect": "Allow", "Action": [f"{service}:{name}" for name in actions], "Resource": list(resources)}
    return [statement] if resources else []


def read_tables(*tables: dynamodb.Table) -> Statements:
    return allow("dynamodb", TABLE_READS, [table.table_arn for table in tables])


def write_tables(*tables: dynamodb.Table) -> Statements:
    return allow("dynamodb", TABLE_READS + TABLE_WRITES, [table.table_arn for table in tables])


def query_indexes(table: dynamodb.Table) -> Statements:
    return allow("dynamodb", ["Query"], [f"{table.table_arn}/index/*"])


def read_bucket(bucket: s3.Bucket) -> Statements:
    # Without ListBucket, S3 answers 403 for a key that does not exist.
    return allow("s3", ["GetObject"], [f"{bucket.bucket_arn}/*"]) + allow("s3", ["ListBucket"], [bucket.bucket_arn])


def write_bucket(bucket: s3.Bucket) -> Statements:
    return read_bucket(bucket) + allow("s3", ["DeleteObject", "PutObject"], [f"{bucket.bucket_arn}/*"])


def invoke_skills(names: Names) -> Statements:
    # Wildcards: a role's policies have no room for hundreds of names.
    skills = [arn("lambda", f"function:{prefix}*") for prefix in (names.skill_prefix, names.api_prefix)]
    return [*allow("lambda", ["InvokeFunction"], skills), *invoke_bridges(names)]


def invoke_bridges(names: Names) -> Statements:
    return allow("lambda", ["InvokeFunction"], [arn("lambda", f"function:{names.bridge_prefix}*")])


def drive_approvals(names: Names) -> Statements:
    return [
        *allow("states", ["StartExecution"], [arn("states", f"stateMachine:{names.state_machine}")]),
        *allow("states", ["DescribeExecution"], [arn("states", f"execution:{names.state_machine}:*")]),
        *allow("states", ["SendTaskSuccess"], ["*"]),  # the token is the authority, and names no resource
    ]


def end_approvals(names: Names) -> Statements:
    machine, executions = f"stateMachine:{names.state_machine}", f"execution:{names.state_machine}:*"
    return [
        *allow("states", ["DeleteStateMachine", "ListExecutions"], [arn("states", machine)]),
        *allow("states", ["StopExecution"], [arn("states", executions)]),
    ]


def join_vpc(function: str) -> Statements:
    """Lambda makes the network interfaces with the function's role. The denial keeps the function's code from it."""
    [service] = allow("ec2", NETWORK_INTERFACES, ["*"])
    changes = [action for action in service["Action"] if "Describe" not in action]
    own_code = {"ArnEquals": {"lambda:SourceFunctionArn": arn("lambda", f"function:{function}")}}
    return [service, {"Effect": "Deny", "Action": changes, "Resource": ["*"], "Condition": own_code}]


def describe_secrets(names: Names) -> Statements:
    return _vault(names, ["DescribeSecret"])


def write_secrets(names: Names, *, reading: str | None = None) -> Statements:
    """`reading` is the one secret of the platform's that the function may also read."""
    actions = ["CreateSecret", "DeleteSecret", "DescribeSecret", "PutSecretValue", "RestoreSecret"]
    return _vault(names, actions, [secret_arn(names.platform_secrets + reading)] if reading else [])


def read_secrets(prefix: str, keys: Iterable[str]) -> Statements:
    return allow("secretsmanager", ["GetSecretValue"], [secret_arn(prefix + key) for key in sorted(keys)])


def _vault(names: Names, actions: Sequence[str], readable: Sequence[str] = ()) -> Statements:
    """The denial holds even against a secret's own resource policy."""
    secrets = [arn("secretsmanager", f"secret:{prefix}*") for prefix in (names.skill_secrets, names.platform_secrets)]
    others = {"NotResource": list(readable)} if readable else {"Resource": ["*"]}
    return [
        *allow("secretsmanager", actions, secrets),
        *allow("secretsmanager", ["GetSecretValue"], readable),
        {"Effect": "Deny", "Action": ["secretsmanager:GetSecretValue"], **others},
    ]
