import pytest

from ouroboros.kernel.redaction.public_files import is_plainly_public

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nMIIB+w==\n-----END CERTIFICATE-----\n"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".env", "\n"),
        (".npmrc", "\ufeff# Keep it strict.\r\nengine-strict=true\r\nnode-linker = hoisted\r\n"),
        ("web/.npmrc", "@acme:registry=https://npm.example.com/api/npm/\nsave-prefix='~'"),
        (".npmrc", "//registry.example.com/:_authToken=${NPM_TOKEN}"),
        (".npmrc", "public-hoist-pattern[]=*eslint*"),
        (".envrc", "use flake\nlayout python3\ndotenv_if_exists .env.local"),
        ("certs/ca.pem", f"# Issuer: CN=Acme\n{CERTIFICATE}\n{CERTIFICATE}"),
        ("app/credentials.py", 'import os\n\nKEY = os.environ["KEY"]\nUSER = os.getenv("ME")'),
        ("credentials.py", "from .vault import Login, load"),
        ("secrets.ts", "export const key = process.env.KEY;"),
        ("web/locales/de/auth.json", '{"password": "Passwort"}'),
    ],
)
def test_a_file_that_only_has_a_secrets_name(path, text):
    assert is_plainly_public(path, text)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".env", "DEBUG=true"),
        (".npmrc", "save-exact=true\n//registry.example.com/:_authToken=abc"),
        (".npmrc", "_auth=abc"),
        (".npmrc", "password=hunter"),
        (".npmrc", "# _authToken=abc"),
        (".npmrc", "registry=https://me:pw@npm.example.com/"),
        (".npmrc", "registry=https://npm.example.com/Zx81kQ/me/"),
        (".envrc", "use flake\nexport KEY=abc"),
        ("both.pem", CERTIFICATE + CERTIFICATE.replace("CERTIFICATE", "PRIVATE KEY")),
        ("raw.pem", "MIIB+w=="),
        ("credentials.py", 'KEY = "abc"'),
        ("credentials.py", 'KEY = os.getenv("KEY", "abc")'),
        ("locales/secrets.json", "{}"),
        ("auth.json", '{"password": "abc"}'),
    ],
)
def test_a_file_that_may_hold_one(path, text):
    assert not is_plainly_public(path, text)
