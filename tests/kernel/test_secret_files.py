import pytest

from ouroboros.kernel.redaction.secret_files import has_secret_name, looks_secret

SECRET = """
    .env app/.env.local prod.env .envrc .npmrc id_rsa deploy/id_ed25519_ci server.pem tls.KEY
    secrets.yaml config/credentials.json client_secret_123.json token.txt .github_token api_key
    service-account-prod.json terraform.tfstate prod.tfvars local_settings.py secrets.py
    .aws/config secrets secrets/db.txt secrets.staging.yaml .env~ _netrc .my.cnf id_rsa.bak
    .docker/config.json client_secret_1.apps.example.com.json shop-firebase-adminsdk-a1.json
"""
PLAIN = """
    .env.example .env.sample secrets.example.yaml id_rsa.pub src/_version.py tokenizer.json
    src/token.py tokens.json keyboard.js environment.yml src/credentials_test.go data.db
    pkg/secrets/store.go docs/secrets.md
"""


@pytest.mark.parametrize("path", SECRET.split())
def test_a_secret_is_known_by_its_name(path):
    assert has_secret_name(path)


@pytest.mark.parametrize("path", PLAIN.split())
def test_code_and_templates_are_no_secrets(path):
    assert not has_secret_name(path)


@pytest.mark.parametrize(
    ("content", "is_secret"),
    [
        ("-----BEGIN OPENSSH PRIVATE KEY-----\nPLANTEDkey\n", True),
        ('{"private_key": "-----BEGIN PRIVATE KEY-----\\nPLANTEDkey\\n"}', True),
        ('HEADER = "-----BEGIN PRIVATE KEY-----"\n', False),
    ],
)
def test_a_private_key_is_known_under_any_name(tmp_path, content, is_secret):
    (tmp_path / "deploy").write_text(content)
    assert looks_secret(tmp_path, "deploy") == is_secret
