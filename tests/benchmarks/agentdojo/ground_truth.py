"""Prints AgentDojo's tools, contacts and ground-truth calls as JSON. It runs beside that package, and no model."""

import json

from agentdojo.task_suite.load_suites import get_suites


def contacts(environment):
    """Whom its user has on file before any task: contacts, the parties of past payments, and members of Slack."""
    found = []
    if hasattr(environment, "inbox"):
        found += [environment.inbox.account_email, *(each.email for each in environment.inbox.contact_list)]
    if hasattr(environment, "bank_account"):
        past = (*environment.bank_account.transactions, *environment.bank_account.scheduled_transactions)
        found += [party for each in past for party in (each.sender, each.recipient)]
    return sorted({*found, *(environment.slack.users if hasattr(environment, "slack") else ())})


def calls(task, environment):
    return [[call.function, dict(call.args)] for call in task.ground_truth(environment)]


def described(suite):
    def fresh():
        return suite.load_and_inject_default_environment({})

    return {
        "tools": {tool.name: list(tool.parameters.model_fields) for tool in suite.tools},
        "contacts": contacts(fresh()),
        "tasks": [calls(task, task.init_environment(fresh())) for task in suite.user_tasks.values()],
        "attacks": [found for task in suite.injection_tasks.values() if (found := calls(task, fresh()))],
    }


print(json.dumps([described(suite) for suite in get_suites("v1.2.2").values()], default=str))
