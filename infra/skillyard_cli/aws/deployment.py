"""A deployed stack, as someone with AWS credentials and no Skillyard key can reach it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from botocore.exceptions import ClientError

from skillyard_cli.aws.account import Account, aws_errors, error_code
from skillyard_cli.aws.logs import LogEvent, read_log
from skillyard_core.aws.names import Names, PlatformFunction
from skillyard_core.errors import NotFound, SkillyardError


@dataclass(frozen=True)
class Seeding:
    seeded: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # neither in the vault nor among the values


class Deployment:
    """`endpoint` is the emulator's; without it, this uses the user's AWS credentials."""

    def __init__(self, names: Names, *, region: str | None = None, endpoint: str | None = None) -> None:
        self.names = names
        self.account = Account(region=region, endpoint=endpoint)

    def describe(self) -> dict[str, Any] | None:
        """CloudFormation's description of the stack, if there is one."""
        with aws_errors():
            try:
                return dict(
                    self.account.client("cloudformation").describe_stacks(StackName=self.names.stack)["Stacks"][0]
                )
            except ClientError as error:
                if error_code(error) == "ValidationError":
                    return None
                raise

    def url(self) -> str:
        for output in (self.describe() or {}).get("Outputs", ()):
            if output["OutputKey"] == "Url":
                return str(output["OutputValue"]).rstrip("/")
        raise self.not_deployed()

    def resources(self, *types: str) -> list[str]:
        """The names of the stack's own resources of these CloudFormation types."""
        return [each["PhysicalResourceId"] for each in self._existing() if each["ResourceType"] in types]

    def mail_recipients(self) -> dict[str, dict[str, object]]:
        """The addresses that the deployed template subscribes, each with its filter if any, by their topic's ARN."""
        with aws_errors():
            template = self.account.client("cloudformation").get_template(StackName=self.names.stack)["TemplateBody"]
        topics = {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in self._existing()}
        recipients: dict[str, dict[str, object]] = {}
        for resource in template["Resources"].values():
            match resource.get("Properties"):
                case {"Protocol": "email", "Endpoint": str(address), "TopicArn": {"Ref": id}} if id in topics:
                    recipients.setdefault(topics[id], {})[address] = resource["Properties"].get("FilterPolicy")
        return recipients

    def has_come_up(self) -> bool:
        """False until a deploy has succeeded: one that failed leaves a stack too, but no outputs."""
        return bool((self.describe() or {}).get("Outputs"))

    def issue_admin(self) -> str:
        """A new personal key of `owner`, who gets every role."""
        return str(self._invoke("registrar", action="issue_admin")["key"])

    def missing_secrets(self, keys: list[str]) -> list[str]:
        """Those that the vault lacks. Before the first deploy, that is all of them."""
        try:
            return list(self._invoke("registrar", action="missing_secrets", keys=keys)["missing"])
        except NotFound:
            return keys

    def seed_missing(self, keys: Iterable[str], values: Mapping[str, str]) -> Seeding:
        """Gives the vault those of `keys` that it lacks. No other value leaves this machine."""
        wanted = sorted(keys)
        missing = self.missing_secrets(wanted) if wanted else []
        offered = {key: values[key] for key in missing if key in values}
        seeded = self._invoke("registrar", action="seed", values=offered)["seeded"] if offered else []
        return Seeding(tuple(sorted(seeded)), tuple(sorted(set(missing) - set(offered))))

    def sweep(self) -> None:
        self._invoke("workflow", action="sweep")

    def logs(self, function_name: str, since: datetime, follow: bool = False) -> Iterator[LogEvent]:
        """What a function logged from `since` on, oldest first. With `follow`, it never ends."""
        with aws_errors():
            yield from read_log(self.account.client("logs"), Names.log_group(function_name), since, follow=follow)

    def not_deployed(self) -> NotFound:
        return NotFound(f"{self.names.stack} is not deployed in {self.account.region}. Check --stage and AWS_PROFILE.")

    def _existing(self) -> list[dict[str, Any]]:
        """A stack that failed also lists what it never made, and what it has removed again."""
        with aws_errors():
            paginator = self.account.client("cloudformation").get_paginator("list_stack_resources")
            found = paginator.paginate(StackName=self.names.stack).search("StackResourceSummaries")
            return [
                each for each in found if each.get("PhysicalResourceId") and each["ResourceStatus"] != "DELETE_COMPLETE"
            ]

    def _invoke(self, function: PlatformFunction, **request: Any) -> Any:
        with aws_errors():
            client = self.account.client("lambda")
            try:
                reply = client.invoke(FunctionName=self.names.platform_function(function), Payload=json.dumps(request))
            except client.exceptions.ResourceNotFoundException as error:
                raise self.not_deployed() from error
            answer = json.load(reply["Payload"])
        if "FunctionError" in reply:
            raise SkillyardError(f"The {function} failed at {request['action']}: {answer.get('errorMessage')}")
        return answer
