"""Alarms on what needs a person: errors, throttles, dead letters and runs whose outcome is unknown."""

from collections.abc import Sequence

from aws_cdk import Aws, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_iam as iam
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sns_subscriptions as subscriptions
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from skillyard_core.aws.names import Names
from skillyard_infra.arns import require_own_region
from skillyard_infra.metrics import PERIOD_MINUTES, Metrics


class Alarms(Construct):
    """Each rings at the first event: none of them happens in a healthy deployment."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        names: Names,
        metrics: Metrics,
        recipients: Sequence[str],
        access_log: logs.ILogGroup,
        dead_letters: Sequence[sqs.Queue],
    ) -> None:
        super().__init__(scope, id)
        self._names, self._topics = names, self._topics_of(names, recipients)
        self._count_429(access_log, metrics.too_many_requests())
        watched = {
            "ApiErrors": (metrics.api("5xx"), "The API answered 5xx. See its access log, then the router's log."),
            "ServerErrors": (metrics.own("ServerErrors"), "The platform met an error. See the router's log."),
            "WorkflowErrors": (metrics.function("workflow", "Errors"), "An approved run or a sweep failed."),
            "TooManyRequests": (metrics.too_many_requests(), "The API answered 429. Its access log says to whom."),
            "RouterThrottles": (metrics.function("router", "Throttles"), "Lambda has no concurrency left."),
            "RunsUnknown": (metrics.own("RunsUnknown"), "A skill may have acted, and its outcome is lost."),
        }
        for queue in dead_letters:
            watched[queue.node.id] = (metrics.dead_letters(queue.queue_name), "A notification or a hook was given up.")
        for name, (metric, meaning) in watched.items():
            self._alarm(name, metric, meaning)

    def _topics_of(self, names: Names, recipients: Sequence[str]) -> list[str]:
        theirs = [each for each in recipients if each.startswith("arn:")]
        for topic in theirs:
            require_own_region("The alarms' topic", topic, Stack.of(self))
        addresses = [each for each in recipients if each not in theirs]
        return [*theirs, self._mail(names, addresses).topic_arn] if addresses else theirs

    def _mail(self, names: Names, addresses: Sequence[str]) -> sns.Topic:
        topic = sns.Topic(self, "Mail", topic_name=f"{names.prefix}alarms", enforce_ssl=True)
        # A topic with any policy of its own loses the default one, which is what lets CloudWatch in.
        topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID}},
            )
        )
        for address in addresses:
            topic.add_subscription(subscriptions.EmailSubscription(address))
        return topic

    def _count_429(self, access_log: logs.ILogGroup, metric: cloudwatch.Metric) -> None:
        """With no default value, the metric costs nothing in an hour without a 429."""
        logs.MetricFilter(
            self,
            "Count429",
            log_group=access_log,
            filter_pattern=logs.FilterPattern.string_value("$.status", "=", "429"),
            metric_namespace=metric.namespace,
            metric_name=metric.metric_name,
        )

    def _alarm(self, name: str, metric: cloudwatch.Metric, meaning: str) -> None:
        dimensions = (metric.dimensions or {}).items()
        cloudwatch.CfnAlarm(
            self,
            name,
            alarm_name=self._names.prefix + name,
            alarm_description=meaning,
            alarm_actions=self._topics,
            namespace=metric.namespace,
            metric_name=metric.metric_name,
            dimensions=[cloudwatch.CfnAlarm.DimensionProperty(name=key, value=value) for key, value in dimensions],
            statistic=metric.statistic,
            period=PERIOD_MINUTES * 60,
            evaluation_periods=1,
            comparison_operator="GreaterThanThreshold",
            threshold=0,
            treat_missing_data="notBreaching",  # these are reported only when they happen
        )
