"""The user pool, and the one secret that the router may read."""

import re

from skillyard_core.aws.names import COGNITO_CLIENT_VARIABLE, COGNITO_ISSUER_VARIABLE
from tests.infra.assemblies import arn
from tests.infra.iam import allows

URL = "https://skills.example.com"


def client(assembly, name):
    [only] = [each for each in assembly.all("AWS::Cognito::UserPoolClient") if f"Pool{name}" in each["Id"]]
    return only


def test_there_is_a_user_pool_only_where_the_settings_ask_for_one(aws, local, operated):
    assert [len(each.all("AWS::Cognito::UserPool")) for each in (aws, local, operated)] == [0, 0, 1]
    assert {"UserPoolId", "McpClientId"} <= operated.root["Outputs"].keys()


def test_nobody_signs_up_by_themselves_and_the_pool_outlives_the_stack(operated):
    pool = operated.one("AWS::Cognito::UserPool")
    assert pool["AdminCreateUserConfig"]["AllowAdminCreateUserOnly"] is True
    assert (pool["MfaConfiguration"], pool["UserPoolTier"]) == ("ON", "ESSENTIALS")
    assert (pool["DeletionPolicy"], pool["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Retain")
    assert pool["UserAttributeUpdateSettings"] == {"AttributesRequireVerificationBeforeUpdate": ["email"]}
    assert sorted(each["GroupName"] for each in operated.all("AWS::Cognito::UserPoolGroup")) == ["leads", "staff"]


def test_the_router_knows_the_pool_and_the_pool_returns_to_the_router(operated):
    pages, variables = client(operated, "Pages"), operated.function("router")["Environment"]["Variables"]
    assert variables[COGNITO_CLIENT_VARIABLE] == pages["Id"]
    assert variables[COGNITO_ISSUER_VARIABLE].endswith(f"{pages['UserPoolId']}/ProviderURL")
    assert pages["CallbackURLs"] == [f"{URL}/sign-in/oidc/callback"]


def test_each_client_has_the_code_flow_alone_and_a_page_to_sign_in_on(operated):
    clients = operated.all("AWS::Cognito::UserPoolClient")
    assert [each["AllowedOAuthFlows"] for each in clients] == [["code"], ["code"]]
    branded = {each["ClientId"] for each in operated.all("AWS::Cognito::ManagedLoginBranding")}
    assert branded == {each["Id"] for each in clients}
    domain = operated.one("AWS::Cognito::UserPoolDomain")
    assert domain["ManagedLoginVersion"] == 2
    assert re.fullmatch("[a-z0-9-]{1,63}", domain["Domain"])


def test_an_agents_resource_server_is_its_mcp_address_and_only_mcp_clients_may_ask_for_it(operated):
    server = operated.one("AWS::Cognito::UserPoolResourceServer")
    assert server["Identifier"] == f"{URL}/agents/default/mcp"
    mcp, pages = (set(client(operated, name)["AllowedOAuthScopes"]) for name in ("Mcp", "Pages"))
    assert mcp - pages == {f"{server['Id']}/use"}


def test_the_router_reads_the_issuers_client_secret_and_no_other(local):
    vault = ["platform/sso_secret", "platform/sso_secret_two", "platform/chat_hook", "skills/sso_secret"]
    anything = {"Effect": "Allow", "Action": "*", "Resource": "*"}  # as a secret's own policy might grant

    def readable(function, *more):
        statements = [*local.statements(local.function(function)["Role"]), *more]
        secrets = {name: arn("secretsmanager", f"secret:skillyard/acme/local/{name}-Ab12Cd") for name in vault}
        return [name for name in vault if allows(statements, "secretsmanager:GetSecretValue", secrets[name])]

    assert readable("router") == readable("router", anything) == ["platform/sso_secret"]
    assert readable("workflow", anything) == readable("registrar", anything) == []
