"""Structured logs and metrics, the same in every platform function."""

import logging
from functools import cache

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import MetricUnit, single_metric

from skillyard_core.bootstrap import Platform, platform

NAMESPACE = "Skillyard"


@cache
def observed_platform() -> Platform:
    """The core logs through this logger's children. Every call pays for a line, so lines are short."""
    logger = Logger(service="skillyard", utc=True, use_rfc3339=True, location=None)
    logger.append_keys(service=None)
    logger.addHandler(Counter(platform().stores.names.stack))
    return platform()


class Counter(logging.Handler):
    """Counts each log line that names a `metric`. Lambda counts the calls that go well, for free."""

    def __init__(self, deployment: str) -> None:
        super().__init__()
        self._deployment = deployment

    def emit(self, record: logging.LogRecord) -> None:
        if name := getattr(record, "metric", None):
            with single_metric(name=name, unit=MetricUnit.Count, value=1, namespace=NAMESPACE) as metric:
                metric.add_dimension("deployment", self._deployment)
