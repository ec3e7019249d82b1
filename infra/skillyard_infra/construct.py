"""Skillyard as a construct in anyone's CDK app."""

from pathlib import Path

from aws_cdk import Stack
from constructs import Construct

from skillyard_core.project.loader import load_project
from skillyard_core.project.model import Project
from skillyard_infra.deployment import Deployment
from skillyard_infra.errors import BuildError, exit_on_error


class Skillyard(Deployment):
    """Deploys the project in the folder `project`, with the settings of `stage`.

    It offers `url`, `domain_target` and `skill_function(name)`. A project with errors ends the app, and lists them.
    """

    def __init__(self, scope: Construct, id: str, *, project: str | Path = ".", stage: str | None = None) -> None:
        with exit_on_error():
            loaded = load_project(Path(project), stage)
            _check_place(loaded, Stack.of(scope))
            super().__init__(scope, id, loaded)


def _check_place(project: Project, stack: Stack) -> None:
    """A stage that names its account or region is never deployed to another, nor to one that is not yet known."""
    target, stage = project.target, project.release.settings.stage
    for key, wanted, given in (("account", target.account, stack.account), ("region", target.region, stack.region)):
        if wanted and wanted != given:
            raise BuildError(
                f"The stage {stage} belongs in the {key} {wanted}. "
                f'Give the stack {stack.node.path} an env with {key}="{wanted}", or change the settings.'
            )
