"""Describes what CloudFormation must not replace in a deployment, and says where today's templates would."""

import json
from pathlib import Path

from tests.infra.projects import load, write_skill

PROJECT = Path(__file__).with_name("project")
# These hold nothing, have no name that could clash, and are made anew before the old one goes.
REPLACEABLE = {
    *("AWS::IAM::Role", "AWS::IAM::Policy", "AWS::Lambda::Permission", "AWS::Lambda::LayerVersion"),
    *("AWS::Events::Rule", "AWS::ApiGatewayV2::Integration", "AWS::Logs::MetricFilter", "AWS::CDK::Metadata"),
}


def synthesize_all(folder):
    """The construct, and `{layout: {"template/logical id": resource}}` for each way in which a project is deployed."""
    from aws_cdk import App, Stack

    from skillyard_infra import Skillyard
    from skillyard_infra.app import synthesize

    for name in ("a", "Default", "send-email", "web_fetch", "x" * 64):  # names that ids and hashes could treat apart
        write_skill(folder / "no-settings", name)
    app = App(outdir=str(folder / "their app"), builtin_cloud_formation_validation=False)
    construct = Skillyard(Stack(app, "Theirs"), "Skillyard", project=folder / "no-settings")
    app.synth()
    synthesize(load(PROJECT, "prod"), folder / "deploy")
    synthesize(load(PROJECT, "local"), folder / "dev", local_url="http://127.0.0.1:8787")
    return construct, {layout: _resources(folder / layout) for layout in ("their app", "deploy", "dev")}


def _resources(assembly):
    """A template's file is named after its stack, or after a nested stack's place in the tree."""
    return {
        f"{path.name.partition('.')[0]}/{id}": resource
        for path in sorted(assembly.glob("*.template.json"))
        for id, resource in json.loads(path.read_text())["Resources"].items()
    }


def value_at(resource, path):
    """None if it is not set. In a list of indexes, a step is an index's name."""
    value = resource
    for step in path.split("/"):
        if isinstance(value, list):
            value = {each.get("IndexName"): each for each in value}
        value = (value or {}).get(step)
    return value


def replacements(released, today):
    """`released` is `{id: {path: value}}`, and `today` has whole resources."""
    found = [f"{id} is gone" for id in released if id not in today]
    for id in (id for id in released if id in today):
        fixed = dict.fromkeys(released[id].get("unset", "").split()) | released[id]
        for path, value in fixed.items():
            now = value_at(today[id], path)
            if (path, value, now) == ("DeletionPolicy", "Retain", "RetainExceptOnCreate"):
                continue  # the two are the same to a resource that exists already
            if path != "unset" and now != value:
                found.append(f"{id}: {path} was {value!r}, and is {now!r}")
    return found
