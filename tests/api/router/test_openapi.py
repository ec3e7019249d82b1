"""Schemathesis holds the API to its own description."""

import httpx
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.strategies import booleans
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.api.yard import ok

CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]


def test_the_description_is_valid_and_needs_no_key(yard):
    description = ok(yard.client().get("/openapi.json"))
    schemathesis.openapi.from_dict(description).validate()
    assert set(description["paths"]["/v1/skills/{name}/runs"]["post"]["responses"]) == {"200", "202", "default"}


def test_generated_requests_get_the_described_replies_and_no_5xx(yard):
    def application(environ, start_response):
        headers = {k[5:].replace("_", "-"): v.encode("latin-1") for k, v in environ.items() if k.startswith("HTTP_")}
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        url = httpx.URL(yard.url + environ["RAW_URI"])
        reply = yard.serve(httpx.Request(environ["REQUEST_METHOD"], url, headers=headers, content=body))
        statuses.add(reply.status_code)
        start_response(f"{reply.status_code} {reply.reason_phrase}", reply.headers.multi_items())
        return [reply.content]

    statuses = set()
    schema = schemathesis.openapi.from_wsgi("/openapi.json", application)
    yard.cloud.hooks.append(lambda service, operation, request, send: (yard.clock.advance(0.5), send())[1])  # waits
    known = {"name": "pay", "id": yard.call("pay")["id"]}
    for operation in (result.ok() for result in schema.get_all_operations()):
        valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

        @settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(valid | invalid, booleans())
        def check(case, real):
            if real and case.path_parameters:
                case.path_parameters = {name: known.get(name, value) for name, value in case.path_parameters.items()}
            case.call_and_validate(headers={"Authorization": f"Bearer {yard.admin_key}"}, checks=CHECKS)

        check()
    assert statuses >= {200, 404, 422}
