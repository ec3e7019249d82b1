"""What a skill's role is allowed, and what it is denied whatever else it is given."""

from typing import Any

from skillyard_core.aws.names import Names
from skillyard_core.kinds.code.model import Code
from skillyard_core.skills.model import Skill
from skillyard_infra.access import Statements, allow, read_secrets
from skillyard_infra.arns import arn, secret_arn
from skillyard_infra.storage import Storage

CONTACTS = "contacts:read"
CONTACT_READS = ("GetItem", "Query")
# A request names a secret by its name or by its ARN.
VAULTS = ("skillyard/*", "arn:*:secretsmanager:*:*:secret:skillyard/*")


class SkillAccess:
    def __init__(self, names: Names, storage: Storage, denials: Statements) -> None:
        self._names = names
        self._people = storage.people.table_arn
        self._platform = _deny_platform(names, storage) + denials

    def of(self, skill: Skill, code: Code) -> Statements:
        return [*self._secrets(skill), *self._contacts(skill), *self._platform, *code.statements]

    def _secrets(self, skill: Skill) -> Statements:
        vaults = ["arn:*:secretsmanager:*:*:secret:skillyard/*"]
        if not skill.secrets:
            return [_deny(["secretsmanager:*"], vaults)]
        prefix = self._names.skill_secrets
        return [
            *read_secrets(prefix, skill.secrets),
            {"Effect": "Deny", "NotAction": ["secretsmanager:GetSecretValue"], "Resource": vaults},
            # IAM has no "these resources except those", so the condition spares the account's other secrets.
            # `IfExists` denies a request that cannot be told apart.
            {
                "Effect": "Deny",
                "Action": ["secretsmanager:GetSecretValue"],
                "NotResource": [secret_arn(prefix + key) for key in sorted(skill.secrets)],
                "Condition": {"StringLikeIfExists": {"secretsmanager:SecretId": list(VAULTS)}},
            },
        ]

    def _contacts(self, skill: Skill) -> Statements:
        table = [self._people, f"{self._people}/*"]
        if CONTACTS not in skill.permissions:
            return [_deny(["dynamodb:*"], table)]
        return [
            *allow("dynamodb", CONTACT_READS, [self._people]),
            {"Effect": "Deny", "NotAction": [f"dynamodb:{action}" for action in CONTACT_READS], "Resource": table},
        ]


def _deny_platform(names: Names, storage: Storage) -> Statements:
    tables = [table.table_arn + part for table in (storage.catalog, storage.ledger) for part in ("", "/*")]
    bucket = storage.bucket.bucket_arn
    return [
        _deny(["dynamodb:*"], tables),
        _deny(["s3:*"], [bucket, f"{bucket}/*"]),
        _deny(["lambda:*"], [arn("lambda", f"{kind}:{names.prefix}*") for kind in ("function", "layer")]),
        _deny(["states:*"], [arn("states", f"{kind}:{names.prefix}*") for kind in ("stateMachine", "execution")]),
        _deny(["sns:*"], [arn("sns", f"{names.prefix}*")]),  # or it could mail approvers in the platform's name
        _deny(["states:SendTask*"], ["*"]),  # a task token names no resource
    ]


def _deny(actions: list[str], resources: list[str]) -> dict[str, Any]:
    return {"Effect": "Deny", "Action": actions, "Resource": resources}
