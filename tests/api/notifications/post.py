"""Plays Lambda for the events function: it hands over the ledger's changes and the queue's messages."""

import json

from skillyard_core.notifications.store import ATTEMPTS, retry_queue
from skillyard_functions.events.handler import act
from tests.api.yard import PROJECT, Yard, code_skill, ok

SLACK_PATH = "/services/T0/B0/very-secret-path"
SIGNING_KEY = "whsec_c2tpbGx5YXJkIHNpZ25pbmcga2V5IGZvciB0ZXN0cw=="
SETTINGS = """
timezone: Europe/Paris
notifications:
  chat: {type: slack, secret: chat_hook}
  mail: {type: email, to: [ops@example.com]}
  hook: {type: webhook, url: "URL/hook", secret: hook_key}
  bus: {type: eventbridge}
  payroll: {type: webhook, url: "URL/payroll", secret: hook_key, default: false, show_input: false}
skills:
  salary: {notify: [payroll]}
  quiet: {notify: []}
"""


class Post:
    def __init__(self, folder, server, settings=SETTINGS, project=PROJECT):
        self.server, self.settings = server, settings.replace("URL", server.url)
        skills = {**code_skill("salary", "high"), **code_skill("quiet", "high")}
        skills |= code_skill("file", "high", inputs={"data": "object"})
        self.yard = yard = Yard(folder, project | skills | {"config/skillyard.yaml": self.settings})
        self.records, self.published, self.pauses, self._delivered = [], [], [], 0
        self.set_secret("chat_hook", server.url + SLACK_PATH + "\n")
        self.set_secret("hook_key", SIGNING_KEY)
        names, self._sqs = yard.platform.stores.names, yard.cloud.client("sqs")
        yard.cloud.client("sns").create_topic(Name=names.topic("mail"))
        self._dead = self._sqs.create_queue(QueueName="dead")["QueueUrl"]
        redrive = {"deadLetterTargetArn": "arn:aws:sqs:us-east-1:123456789012:dead", "maxReceiveCount": ATTEMPTS}
        queue = self._sqs.create_queue(QueueName=retry_queue(names), Attributes={"RedrivePolicy": json.dumps(redrive)})
        self._retries = queue["QueueUrl"]
        yard.cloud.hooks.append(self._watch)

    def set_secret(self, key, value):
        ok(self.yard.admin.put(f"/v1/secrets/{key}", json={"value": value}))
        self.yard.platform = self.yard.cold_start()

    def flush(self):
        """Hands over the changes that are new, and returns the sequence numbers that failed."""
        fresh, self._delivered = self.records[self._delivered :], len(self.records)
        return self.hand_over(fresh)

    def hand_over(self, records):
        reply = act({"Records": list(records)}, self.yard.platform)
        return [each["itemIdentifier"] for each in reply["batchItemFailures"]]

    def retry(self):
        """One round of the queue, without its pauses. Returns how many messages it held."""
        messages = self._receive(self._retries)
        for each in messages:
            record = {"messageId": each["MessageId"], "receiptHandle": each["ReceiptHandle"], "body": each["Body"]}
            if self.hand_over([record | {"attributes": each["Attributes"]}]) != [each["MessageId"]]:
                self._sqs.delete_message(QueueUrl=self._retries, ReceiptHandle=each["ReceiptHandle"])
        return len(messages)

    def dead_letters(self):
        return [json.loads(each["Body"]) for each in self._receive(self._dead)]

    @property
    def slack(self):
        return [each.json() for each in self.server.at(SLACK_PATH)]

    @property
    def hook(self):
        return [each.json() for each in self.server.at("/hook")]

    @property
    def mail(self):
        return [request for service, request in self.published if service == "sns"]

    @property
    def bus(self):
        return [request["Entries"][0] for service, request in self.published if service == "events"]

    def counts(self):
        return {name: len(getattr(self, name)) for name in ("slack", "mail", "hook", "bus")}

    def _receive(self, queue):
        reply = self._sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10, AttributeNames=["All"])
        return reply.get("Messages", [])

    def _watch(self, service, operation, request, send):
        for pause in {"DelaySeconds", "VisibilityTimeout"} & request.keys():
            self.pauses.append(request[pause])
            request[pause] = 0
        puts = [request] if operation == "PutItem" else [each.get("Put") for each in request.get("TransactItems", ())]
        images = [(self._stored(put["Item"]), put["Item"]) for put in puts if put and put["TableName"] == "ledger"]
        reply = send()
        for old, new in images:
            change = {"SequenceNumber": str(100 + len(self.records)), "NewImage": new, **old}
            self.records.append({"eventName": "MODIFY" if old else "INSERT", "dynamodb": change})
        if operation in ("Publish", "PutEvents"):
            self.published.append((service, request))
        return reply

    def _stored(self, item):
        key = {"pk": item["pk"], "sk": item["sk"]}
        found = self.yard.cloud.client("dynamodb").get_item(TableName="ledger", Key=key).get("Item")
        return {"OldImage": found} if found else {}
