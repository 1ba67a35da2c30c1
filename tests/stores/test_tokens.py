"""Each source of Google's and Azure's tokens, against mocks of their services."""

import base64
import json
import subprocess
import time

import pytest

TOKEN = {"access_token": "granted", "expires_in": 3600}
GOOGLE_INSTANCE = "/computeMetadata/v1/instance/service-accounts/default/token"


def assert_bearer(mock, token="granted"):
    assert {request.headers["authorization"] for request in mock.reads} == {token and f"Bearer {token}"}
    mock.reads.clear()


def from_base64(text):
    assert not set(text) & set("+/=")
    return base64.urlsafe_b64decode(text + "==")


@pytest.fixture
def google_file(mock, setenv, tmp_path):
    def write(**fields):
        (tmp_path / "google.json").write_text(json.dumps(fields))
        setenv(GOOGLE_APPLICATION_CREDENTIALS=tmp_path / "google.json")

    mock.services["/token"] = TOKEN
    return write


@pytest.fixture
def user(mock):
    secrets = {"client_secret": "hush one", "refresh_token": "1//hush"}
    return {"type": "authorized_user", "client_id": "client", "token_uri": f"{mock.url}/token"} | secrets


def test_a_service_account(mock, trips, google_file, certificate, tmp_path):
    account = {"type": "service_account", "client_email": "reader@example.com", "token_uri": f"{mock.url}/token"}
    google_file(**account, private_key=certificate[1].read_text())
    trips.read("gs")
    assert_bearer(mock)
    (call,) = mock.calls
    assert call.form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    header, claims, signature = call.form["assertion"].split(".")
    (tmp_path / "signature").write_bytes(from_base64(signature))
    verify = ["openssl", "dgst", "-sha256", "-prverify", certificate[1], "-signature", tmp_path / "signature"]
    subprocess.run(verify, input=f"{header}.{claims}".encode(), check=True)
    assert json.loads(from_base64(header)) == {"alg": "RS256", "typ": "JWT"}
    claims = json.loads(from_base64(claims))
    assert claims["iat"] <= time.time() < claims["exp"] <= claims["iat"] + 3600
    assert (claims["iss"], claims["aud"]) == (account["client_email"], "https://oauth2.googleapis.com/token")
    assert claims["scope"] == "https://www.googleapis.com/auth/devstorage.read_only"
    trips.read("gs", google_service_account_key=(tmp_path / "google.json").read_text())
    assert_bearer(mock)
    for broken in (json.dumps(account | {"private_key": "hush"}), '{"private_key": "hush" hush', "hush"):
        message = trips.failure("gs", service_account_key=broken)
        assert "service_account_key" in message and "hush" not in message


def test_the_user_that_gcloud_signed_in(mock, trips, user, tmp_path):
    (tmp_path / ".config/gcloud").mkdir(parents=True)
    (tmp_path / ".config/gcloud/application_default_credentials.json").write_text(json.dumps(user))
    mock.services["/token"] = TOKEN
    trips.read("gs")
    assert_bearer(mock)
    fields = {name: user[name] for name in ("client_id", "client_secret", "refresh_token")}
    assert [call.form for call in mock.calls] == [fields | {"grant_type": "refresh_token"}]
    mock.services["/token"] = 400, {"error": "invalid_grant", "error_description": "1//hush was revoked"}, {}
    message = trips.failure("gs")
    assert "invalid_grant" in message and "hush" not in message


def test_impersonation(mock, trips, google_file, user):
    mock.services["/other"] = {"accessToken": "other", "expireTime": "2200-01-01T00:00:00Z"}
    fields = {"service_account_impersonation_url": f"{mock.url}/other", "delegates": ["a", "b"]}
    google_file(type="impersonated_service_account", source_credentials=user, **fields)
    trips.read("gs")
    assert_bearer(mock, "other")
    assert mock.calls[1].headers["authorization"] == "Bearer granted"
    assert json.loads(mock.calls[1].body)["delegates"] == ["a", "b"]


@pytest.mark.parametrize("kind", ["file", "url"])
def test_an_external_account(mock, trips, google_file, tmp_path, kind):
    (tmp_path / "subject").write_text("vouched\n")
    mock.services["/subject"] = lambda request: {"value": request.headers["x-proof"]}
    sources = {
        "file": {"file": str(tmp_path / "subject")},
        "url": {
            "url": f"{mock.url}/subject",
            "headers": {"X-Proof": "vouched"},
            "format": {"type": "json", "subject_token_field_name": "value"},
        },
    }
    fields = {"audience": "//pool", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt"}
    google_file(type="external_account", token_url=f"{mock.url}/token", credential_source=sources[kind], **fields)
    trips.read("gs")
    assert_bearer(mock)
    fields |= {"subject_token": "vouched", "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange"}
    assert fields.items() <= mock.calls[-1].form.items()


def test_googles_instance(mock, trips):
    assert "google_skip_signature" in trips.failure("gs")
    mock.services[GOOGLE_INSTANCE] = TOKEN
    trips.read("gs")
    assert_bearer(mock)
    assert mock.calls[-1].headers["metadata-flavor"] == "Google"


def test_an_emulator_gets_no_ambient_credentials(mock, trips, google_file, user, setenv, monkeypatch):
    google_file(**user)
    setenv(STORAGE_EMULATOR_HOST=mock.host)
    monkeypatch.delenv("GOOGLE_BASE_URL")
    trips.read("gs")
    assert_bearer(mock, None)
    assert mock.calls == []


def test_an_azure_application(mock, trips, setenv, tmp_path):
    mock.services |= {"/tenant/oauth2/v2.0/token": TOKEN, "/tenant/oauth2/token": TOKEN | {"expires_in": "3600"}}
    (tmp_path / "federated").write_text("vouched\n")
    setenv(AZURE_CLIENT_ID="client", AZURE_TENANT_ID="tenant", AZURE_FEDERATED_TOKEN_FILE=tmp_path / "federated")
    trips.read("az")
    trips.read("az", azure_client_secret="hush&1")
    hadoop = {"id": "client", "secret": "hush&2", "endpoint": f"{mock.url}/tenant/oauth2/token"}
    trips.read(
        "abfs",
        **{
            f"fs.azure.account.oauth2.client.{name}.tester.dfs.core.windows.net": value
            for name, value in hadoop.items()
        },
    )
    assert_bearer(mock)
    common = {"grant_type": "client_credentials", "client_id": "client"}
    scope = {"scope": "https://storage.azure.com/.default"}
    assertion = {"client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"}
    assert [call.form for call in mock.calls] == [
        common | scope | assertion | {"client_assertion": "vouched"},
        common | scope | {"client_secret": "hush&1"},
        common | {"resource": "https://storage.azure.com/", "client_secret": "hush&2"},
    ]


def test_a_managed_identity(mock, trips, setenv):
    assert "azure_skip_signature" in trips.failure("az")
    mock.calls.clear()
    mock.services["/identity"] = {"access_token": "granted", "expires_on": str(int(time.time()) + 3600)}
    trips.read("az")
    setenv(IDENTITY_HEADER="proof", AZURE_CLIENT_ID="client")
    trips.read("az")
    assert_bearer(mock)
    machine, app = mock.calls
    assert (machine.headers["metadata"], machine.query["api-version"]) == ("true", "2018-02-01")
    assert (app.headers["x-identity-header"], app.query["api-version"], app.query["client_id"]) == (
        "proof",
        "2019-08-01",
        "client",
    )


@pytest.mark.parametrize(("scheme", "service"), [("gs", GOOGLE_INSTANCE), ("az", "/identity")])
def test_a_refused_token_is_renewed(mock, trips, scheme, service):
    mock.services[service] = lambda request: TOKEN | {"access_token": str(len(mock.calls))}
    mock.gate = lambda request: (401, "", {}) if request.headers["authorization"] == "Bearer 1" else None
    trips.read(scheme)
    assert len(mock.calls) == 2


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_anonymous(mock, trips, scheme):
    trips.read(scheme, skip_signature="true")
    assert_bearer(mock, None)
    assert mock.calls == []
