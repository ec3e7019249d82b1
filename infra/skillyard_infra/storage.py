"""The tables and the bucket: all that outlives the stack."""

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_s3 as s3
from constructs import Construct

from skillyard_core.aws import names
from skillyard_core.aws.names import RETENTION_VARIABLE
from skillyard_core.limits import MAX_APPROVAL_SECONDS

LATE_REPLY_DAYS = 7
UPLOAD_DAYS = 1
TTL_LAG_DAYS = 7  # DynamoDB takes a few days to delete what has expired
# It outlives the stack, unless the very deploy that made it fails: then nobody has used it.
KEPT = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE


class Storage(Construct):
    """Changing an id in here would replace a deployment's data with empty tables."""

    def __init__(self, scope: Construct, id: str, *, tls_only: bool, retention_days: int | None) -> None:
        super().__init__(scope, id)
        self._retention_days = retention_days
        self.catalog = self._table("Catalog")
        self.people = self._table("People")
        self.ledger = self._table("Ledger", stream=dynamodb.StreamViewType.NEW_AND_OLD_IMAGES)
        for index in (names.OWNER_INDEX, names.OPEN_INDEX, names.APPROVAL_INDEX):
            self.ledger.add_global_secondary_index(
                index_name=index,
                partition_key=_text(index),
                sort_key=_text("sk"),
                projection_type=dynamodb.ProjectionType.KEYS_ONLY,
            )
        self.bucket = s3.Bucket(
            self,
            "Bucket",
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,
            enforce_ssl=tls_only,
            lifecycle_rules=self._expiry(),
            removal_policy=KEPT,
        )

    @property
    def environment(self) -> dict[str, str]:
        return {
            names.CATALOG_TABLE_VARIABLE: self.catalog.table_name,
            names.LEDGER_TABLE_VARIABLE: self.ledger.table_name,
            names.PEOPLE_TABLE_VARIABLE: self.people.table_name,
            names.BUCKET_VARIABLE: self.bucket.bucket_name,
            **({RETENTION_VARIABLE: str(self._retention_days)} if self._retention_days else {}),
        }

    def _expiry(self) -> list[s3.LifecycleRule]:
        days = {names.LATE_FOLDER: LATE_REPLY_DAYS, names.UPLOADS_FOLDER: UPLOAD_DAYS}
        if self._retention_days:
            # An input's age counts from when it was asked, and its run's from when that ended.
            days[names.RUNS_FOLDER] = self._retention_days + MAX_APPROVAL_SECONDS // 86_400 + TTL_LAG_DAYS
        return [s3.LifecycleRule(prefix=folder, expiration=Duration.days(count)) for folder, count in days.items()]

    def _table(self, id: str, stream: dynamodb.StreamViewType | None = None) -> dynamodb.Table:
        return dynamodb.Table(
            self,
            id,
            partition_key=_text("pk"),
            sort_key=_text("sk"),
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            time_to_live_attribute=names.TTL_ATTRIBUTE,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            stream=stream,
            removal_policy=KEPT,
        )


def _text(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)
