"""One function and one role for each code skill."""

import math

from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from skillyard import _wire
from skillyard_core.aws.names import Names
from skillyard_core.ids import digest_of
from skillyard_core.kinds.builtin.model import PROBE
from skillyard_core.kinds.code.model import Code
from skillyard_core.limits import MAX_TIMEOUT_MS
from skillyard_core.project.model import Project
from skillyard_core.skills.model import Skill
from skillyard_infra import probe, quotas
from skillyard_infra.access import Statements
from skillyard_infra.bundling import node
from skillyard_infra.bundling.bundles import Bundles
from skillyard_infra.functions import IsolatedFunction, Runtime
from skillyard_infra.nesting import Nesting
from skillyard_infra.skill_access import SkillAccess
from skillyard_infra.storage import Storage
from skillyard_infra.taught_policies import add_policies

# Never change this: a function with a fixed name cannot move to another stack.
GROUPS = 8
# After a skill's own timeout, its function still has to stop the work and deliver the result.
SPARE_SECONDS = 10


class Skills(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        project: Project,
        names: Names,
        storage: Storage,
        denials: Statements,
        bundles: Bundles,
        nesting: Nesting,
        on_aws: bool,
    ) -> None:
        super().__init__(scope, id)
        self._names, self._bundles, self._nesting, self._on_aws = names, bundles, nesting, on_aws
        quotas.check_skills([_group_of(name) if on_aws else 0 for name in project.code], nested=on_aws)
        self._access = SkillAccess(names, storage, denials)
        self._environment = {
            _wire.SECRET_PREFIX_VARIABLE: names.skill_secrets,
            _wire.PEOPLE_TABLE_VARIABLE: storage.people.table_name,
        }
        self._runtime = Runtime.create(
            self, "Layer", name=f"{names.prefix}skills", target=project.target, layer=bundles.skill_layer
        )
        self.functions = {
            skill.name: self._function(skill, project.code[skill.name])
            for skill in project.release.skills
            if skill.name in project.code
        }
        self.builds = {
            skill.name: bundles.build_of(skill, project.code[skill.name], project.target)
            for skill in project.release.skills
            if on_aws and skill.name in project.code  # `dev` tries them itself, and goes on without a broken one
        }
        # Beside the nested stacks, so that it adds none to a deploy.
        self._isolated(self, "Probe", PROBE, probe.CODE, self._environment | probe.targets(names, storage))
        add_policies(self, project, names, bundles, self._runtime, self._access, self._environment)

    def _function(self, skill: Skill, code: Code) -> lambda_.Function:
        stack = self._nesting.place(self._names.skill_function(skill.name), self, f"Group{_group_of(skill.name)}")
        id = f"Skill-{skill.name}"  # the CDK gives ids such as `Default` a meaning of their own
        return self._isolated(stack, id, skill, code, self._environment)

    def _isolated(
        self, scope: Construct, id: str, skill: Skill, code: Code, environment: dict[str, str]
    ) -> lambda_.Function:
        return IsolatedFunction(
            scope,
            id,
            name=self._names.skill_function(skill.name),
            description=f"The skill {skill.name}",
            runtime=self._runtime.on_node() if code.script else self._runtime,
            code=self._bundles.skill(skill, code, on_aws=self._on_aws),
            handler=node.LAMBDA_HANDLER if code.script else "skillyard._runtime.handle",
            seconds=min(math.ceil(skill.timeout_ms / 1000) + SPARE_SECONDS, MAX_TIMEOUT_MS // 1000),
            memory_mb=code.memory_mb,
            environment=environment,
            may=self._access.of(skill, code),
            vpc=code.vpc if self._on_aws else None,
        ).function


def _group_of(name: str) -> int:
    """A stack holds 500 resources. The name alone picks the stack, so that adding a skill moves no other."""
    return int(digest_of(name), 16) % GROUPS
