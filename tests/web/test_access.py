import re

import pytest

from app.services.keys import with_key
from app.settings import Settings
from tests.support import serving
from tests.vision.detect.viola_jones.made_up import DARK_SQUARE_XML, dark_squares

FULL, QUERY = ({"Authorization": f"Bearer {key}"} for key in ("full-secret", "query-secret"))


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    keys = {"api_key": "full-secret", "query_key": "query-secret", "cors_origins": ["https://shop.example"]}
    with serving(tmp_path_factory.mktemp("keyed"), run_jobs=False, **keys) as api:
        yield api


def routes(api):
    for path, methods in api.http.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), re.sub(r"\{\w+\}", "x", path), operation


def test_every_route_but_the_probes_needs_the_key(keyed):
    for method, path, operation in routes(keyed):
        is_open = path in ("/healthz", "/readyz")
        assert (operation["security"] == []) == is_open
        for headers in ({}, {"Authorization": "Bearer full-secre"}, {"Authorization": "Bearer é".encode()}):
            assert keyed.http.request(method, path, headers=headers).status_code == (200 if is_open else 401), path
        assert keyed.http.request(method, path, headers=FULL).status_code not in (401, 403), path


def test_the_query_key_only_queries(keyed):
    for method, path, operation in routes(keyed):
        queries = operation["tags"][0] in ("detect", "describe", "match", "classify", "segment", "filter", "health")
        allowed = queries or operation["operationId"] in ("list_models", "get_model")
        assert (keyed.http.request(method, path, headers=QUERY).status_code != 403) == allowed, path


@pytest.mark.parametrize("path", ["/", "/docs", "/static/main.js", "/static-offline-docs/swagger-ui.css"])
def test_pages_are_open_and_name_no_other_host(keyed, path):
    page = keyed.http.get(path)
    assert page.status_code == 200 and not re.search(r"""(src|href)=["']?(https?:)?//""", page.text)


def test_the_key_is_checked_before_the_body_is_read(keyed):
    def body():
        pytest.fail("the body was read")
        yield b""

    assert keyed.http.post("/v1/detect/objects", content=body()).status_code == 401


def test_keys_stay_out_of_the_log(keyed, caplog):
    caplog.set_level("INFO", "app")
    keyed.http.get("/v1/models?key=full-secret", headers=FULL)
    (record,) = (record for record in caplog.records if record.name == "app.requests")
    assert record.facts["route"] == "/v1/models" and "secret" not in str(vars(record))


def test_only_listed_origins_get_cors(keyed, api):
    def allowed(service, origin):
        preflight = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return service.http.options("/v1/detect/objects", headers=preflight).headers.get("access-control-allow-origin")

    assert allowed(keyed, "https://shop.example") == "https://shop.example"
    assert allowed(keyed, "https://other.example") is None and allowed(api, "https://shop.example") is None


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "localhost.other.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ],
)
def test_other_sites_cannot_reach_a_keyless_service(api, headers):
    assert api.refusal("models/planted", "PUT", headers=headers, file=DARK_SQUARE_XML)[0] == 403
    assert api.refusal("detect/objects", headers=headers, image=dark_squares())[0] == 403
    assert api.refusal("models", "GET", headers=headers)[0] == 403


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "127.0.0.1"])
def test_its_own_pages_can(api, host):
    assert api.send("models", "GET", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_a_key_is_made_off_loopback_kept_and_printed_once(tmp_path, capsys):
    settings = Settings(data_dir=tmp_path)
    assert with_key(settings, "127.0.0.1").api_key is None
    first, second = (with_key(settings, "0.0.0.0").api_key.get_secret_value() for _ in range(2))
    assert first == second and len(first) > 32 and capsys.readouterr().err.count(first) == 1
    assert (tmp_path / "api-key").stat().st_mode & 0o077 == 0
