"""Reads a cloud assembly, with made-up values for what CloudFormation would fill in."""

import json
import re

ACCOUNT, REGION = "111122223333", "ap-southeast-2"
PSEUDO = {"AWS::Partition": "aws", "AWS::Region": REGION, "AWS::AccountId": ACCOUNT, "AWS::URLSuffix": "example"}
PSEUDO["AWS::StackId"] = f"arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/acme/0a1b2c3d-0000-4000-8000-0123456789ab"


def arn(service, resource):
    return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}"


class Assembly:
    """`resources` holds those of every template, each with its `Id`, its `Template`, and its properties resolved."""

    def __init__(self, folder):
        self.folder = folder
        self.templates = {path.name: json.loads(path.read_text()) for path in sorted(folder.glob("*.template.json"))}
        [self.root] = [template for name, template in self.templates.items() if ".nested." not in name]
        self._raw = {id: each for template in self.templates.values() for id, each in template["Resources"].items()}
        self._parameters = {
            name: value
            for each in self._raw.values()
            if each["Type"] == "AWS::CloudFormation::Stack"
            for name, value in each["Properties"].get("Parameters", {}).items()
        }
        self.resources = {
            id: {**each, **self.resolve(each.get("Properties", {})), "Id": id, "Template": name}
            for name, template in self.templates.items()
            for id, each in template["Resources"].items()
        }

    def all(self, type):
        return [each for id, each in self.resources.items() if self._raw[id]["Type"] == type]

    def one(self, type):
        [only] = self.all(type)
        return only

    def named(self, type, part_of_id):
        [only] = [each for each in self.all(type) if part_of_id in each["Id"]]
        return only

    @property
    def warnings(self):
        notes = [each for path in self.folder.glob("*.metadata.json") for each in json.loads(path.read_text()).values()]
        return [note["data"] for each in notes for note in each if note["type"] == "aws:cdk:warning"]

    def nested_turns(self):
        """How many functions each nested stack holds, and the nested stacks that end before it begins."""
        stacks = {each["Id"]: each for each in self.all("AWS::CloudFormation::Stack")}

        def before(id):
            direct = stacks.keys() & set(stacks[id].get("DependsOn", ()))
            return direct.union(*map(before, direct))

        def size(stack):
            group = re.search(r"(SkillsGroup\d|BridgesGroup)", stack["Id"])[1]
            return sum(group in function["Template"] for function in self.functions.values())

        return {id: (size(stack), before(id)) for id, stack in stacks.items()}

    @property
    def functions(self):
        return {each["FunctionName"]: each for each in self.all("AWS::Lambda::Function")}

    def function(self, name):
        """By its name without the deployment's prefix: `router`, `skill_plain`."""
        [only] = [each for full, each in self.functions.items() if full.split("_", 2)[2] == name]
        return only

    def storage(self, name):
        [only] = [each for id, each in self.resources.items() if re.search(f"Storage{name}[0-9A-F]{{8}}$", id)]
        return only

    def statements(self, role_arn):
        """Everything that a role is allowed and denied."""
        id = role_arn.rpartition("/")[2]
        role = self.resources[id]
        assert "ManagedPolicyArns" not in role
        attached = [each for each in self.all("AWS::IAM::Policy") if id in each["Roles"]]
        policies = [*role.get("Policies", []), *attached]
        return [statement for each in policies for statement in each["PolicyDocument"]["Statement"]]

    def zips(self, function):
        """A function's code, then its layers."""
        layers = (self.resources[id]["Content"]["S3Key"] for id in function.get("Layers", ()))
        keys = [function["Code"]["S3Key"], *layers]
        return [self.asset(key) for key in keys]

    def asset(self, key):
        return self.folder / f"asset.{key}"

    def arn_of(self, id):
        type, properties = self._raw[id]["Type"], self._raw[id].get("Properties", {})
        return {
            "AWS::DynamoDB::Table": arn("dynamodb", f"table/{id}"),
            "AWS::S3::Bucket": f"arn:aws:s3:::{id.lower()}",
            "AWS::Lambda::Function": arn("lambda", f"function:{properties.get('FunctionName')}"),
            "AWS::SNS::Topic": arn("sns", properties.get("TopicName")),
        }.get(type) or arn(type.split("::")[1].lower(), f"resource/{id}")

    def resolve(self, value):
        match value:
            case {"Ref": name} if name in self._parameters:
                return self.resolve(self._parameters[name])
            case {"Ref": name} if name in self._raw:
                by_type = {"AWS::S3::Bucket": name.lower(), "AWS::SNS::Topic": self.arn_of(name)}
                return by_type.get(self._raw[name]["Type"], name)
            case {"Ref": name}:
                return PSEUDO[name]
            case {"Fn::GetAtt": [id, "ApiEndpoint"]}:
                return "https://api.example"
            case {"Fn::GetAtt": [id, attribute]}:
                return self.arn_of(id) + ("" if attribute == "Arn" else f"/{attribute}")
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self.resolve(parts))
            case {"Fn::Select": [index, {"Fn::Split": [separator, text]}]}:
                return self.resolve(text).split(separator)[index]
            case {"Fn::Sub": str(text)}:
                return re.sub(r"\$\{(.*?)\}", lambda name: PSEUDO[name[1]], text)
            case dict():
                return {key: self.resolve(each) for key, each in value.items()}
            case list():
                return [self.resolve(each) for each in value]
        return value
