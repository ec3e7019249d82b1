"""The function that runs `config/policies.py`. It is confined as a skill is, to what the settings give it."""

from collections.abc import Mapping

from constructs import Construct

from skillyard_core.aws.names import Names
from skillyard_core.deployment.model import POLICIES_FUNCTION, POLICY_SECONDS
from skillyard_core.project.model import Project
from skillyard_core.skills.model import Kind, Skill
from skillyard_infra.access import Statements, allow
from skillyard_infra.arns import arn
from skillyard_infra.bundling.bundles import Bundles
from skillyard_infra.functions import IsolatedFunction, Runtime
from skillyard_infra.skill_access import SkillAccess


def add_policies(
    scope: Construct,
    project: Project,
    names: Names,
    bundles: Bundles,
    runtime: Runtime,
    access: SkillAccess,
    environment: Mapping[str, str],
) -> None:
    code, given = project.policies, project.release.settings.custom_skills.policies
    if code is None:
        return
    as_skill = Skill(
        name=POLICIES_FUNCTION,
        kind=Kind.CODE,
        description="The project's policies for taught skills",
        input_schema={},
        source="config/policies.py",
        secrets=given.secrets,
        permissions=given.permissions,
    )
    IsolatedFunction(
        scope,
        "Policies",
        name=names.skill_function(POLICIES_FUNCTION),
        description=as_skill.description,
        runtime=runtime,
        code=bundles.skill(as_skill, code),
        handler="skillyard.policies._host.handle",
        seconds=POLICY_SECONDS,
        memory_mb=code.memory_mb,
        environment=environment,
        may=access.of(as_skill, code),
    )


def announce_changes(project: Project, names: Names) -> Statements:
    """What the events function needs to run `on_change`. Empty if the project defines none."""
    if "on_change" not in project.release.settings.custom_skills.policies.hooks:
        return []
    return allow("lambda", ["InvokeFunction"], [arn("lambda", f"function:{names.skill_function(POLICIES_FUNCTION)}")])
