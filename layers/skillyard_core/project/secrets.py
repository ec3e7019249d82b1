"""What a deploy can put into the vault, and the refusal to deploy a server whose variable is nowhere."""

from collections.abc import Callable, Iterable, Mapping

from skillyard_core.kinds.mcp.model import McpConfigError
from skillyard_core.project.model import Project
from skillyard_core.secrets.format import secret_values


def project_values(project: Project, *, env_file: str | None, environ: Mapping[str, str]) -> dict[str, str]:
    """Gives each of the project's vault keys that has a value here, also those typed into `config/skills.yaml`."""
    typed = {key: value for each in project.upstream_functions for key, value in each.literals.items()}
    return secret_values(project.root, project.secrets, env_file=env_file, environ=environ) | typed


def require_variables(
    project: Project, values: Mapping[str, str], *, env_file: str, lacking: Callable[[list[str]], Iterable[str]]
) -> None:
    """Refuses a server's variable that is neither set nor in the vault. `lacking` gives the keys that are not there."""
    places = {key: place for each in project.upstream_functions for key, place in each.variables.items()}
    unset = sorted(places.keys() - values.keys())
    if missing := [places[key] for key in (lacking(unset) if unset else ())]:
        raise McpConfigError(
            f"McpConfigError: neither set nor in the vault: {', '.join(missing)}. "
            f"Set each in the environment or in {env_file}. Nothing was deployed."
        )
