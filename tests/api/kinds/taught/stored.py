"""Looks behind the API, at what is stored."""

import json

from tests.api.cloud import ENVIRONMENT, names


def everything(yard):
    """Every item and object, as one text."""
    tables, s3, bucket = yard.cloud.client("dynamodb"), yard.cloud.client("s3"), ENVIRONMENT[names.BUCKET_VARIABLE]
    items = [tables.scan(TableName=table)["Items"] for table in ("catalog", "ledger", "people")]
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket).get("Contents", ())]
    return json.dumps(items, default=str) + str([s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys])


def damage(yard, chosen):
    """Spoils the one catalog item for which `chosen(pk, sk)` holds, and returns a way to read it again."""
    tables = yard.cloud.client("dynamodb")
    (item,) = (each for each in tables.scan(TableName="catalog")["Items"] if chosen(each["pk"]["S"], each["sk"]["S"]))
    tables.put_item(TableName="catalog", Item=item | {"data": {"S": "{"}})
    return lambda: tables.get_item(TableName="catalog", Key={"pk": item["pk"], "sk": item["sk"]})["Item"]["data"]["S"]
