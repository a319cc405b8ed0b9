"""The service against its own OpenAPI document, on requests that Schemathesis makes up."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode, checks

from tests.planted import target
from tests.support import encode, running

IMAGE = encode(target(0)[0][40:100, 60:140])
CHECKS = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]


def test_answers_are_as_documented_and_never_a_fault(tmp_path):
    statuses = []

    def check(case):
        if isinstance(case.body, dict) and "image" in case.body:
            case.body["image"] = IMAGE  # made-up bytes would all stop at the decoder
        statuses.append(case.call_and_validate(checks=[checks.not_a_server_error, *CHECKS]).status_code)

    briefly = settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    with running(tmp_path, time_limit_s=1, run_jobs=False) as api:
        for operation in schemathesis.openapi.from_url(f"{api.http.base_url}/openapi.json").get_all_operations():
            for mode in GenerationMode if operation.ok().body else [GenerationMode.POSITIVE]:
                briefly(given(operation.ok().as_strategy(generation_mode=mode))(lambda case: check(case)))()
    assert statuses.count(200) > 50 and statuses.count(422) > 50
