import base64
import json
import random
import string
import subprocess
import sys
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ouroboros.kernel.redaction import (
    MARKER,
    RedactingStream,
    learn_secrets,
    redact_argv,
    redact_data,
    redact_text,
)
from ouroboros.kernel.redaction.known import secrets_among
from ouroboros.kernel.redaction.project import secrets_in

ALPHANUMERIC = string.ascii_letters + string.digits


def noise(length, alphabet=ALPHANUMERIC):
    return "".join(random.Random(length).choices(alphabet, k=length))


def jwt():
    parts = [b'{"alg":"HS256"}', b'{"sub":"1"}', noise(32).encode()]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def pem(kind="RSA PRIVATE KEY"):
    return f"-----BEGIN {kind}-----\n{noise(64)}\n{noise(30)}==\n-----END {kind}-----"


PREFIXES = """ghp_ gho_ ghs_ github_pat_ glpat- glrt- xoxb- xoxp- xapp-1- AIza ya29. GOCSPX-
    sk_live_ rk_live_ sk_test_ whsec_ sk- sk-proj- sk-ant-api03- hf_ npm_""".split()  # noqa: SIM905
TOKENS = [
    *(prefix + noise(40) for prefix in PREFIXES),
    *(prefix + noise(16, string.ascii_uppercase + "234567") for prefix in ("AKIA", "ASIA")),
    jwt(),
    pem(),
    pem("OPENSSH PRIVATE KEY"),
]

# Each holds its secret at `§`.
FORMS = [
    "--github-token=§",
    "deploy --api_key § --verbose",
    "--API-KEY §",
    "--clientSecret §",
    "-password §",
    "--password '§' now",
    "['--token', '§', 'x']",
    "GITHUB_TOKEN=§ make",
    "PGPASSWORD=§",
    "export AWS_SECRET_ACCESS_KEY=§",
    "SECRET_KEY_BASE=§",
    "STRIPE_KEY=§",
    "DB_PASS=§",
    "-Ddb.password=§",
    "--env=API_TOKEN=§",
    'password = "§"',
    "Server=db;Pwd=§",
    "https://alice:§@example.com/repo.git",
    "https://x-access-token:§@example.com/@scope/repo",
    "redis://:§@cache:6379/0",
    "https://example.com/a?page=2&access_token=§&sort=asc",
    "https://example.com/a?key=§",
    "https://example.com/a?X-Amz-Signature=§#top",
    "https://example.com/cb#id_token=§",
    "curl -u alice:§ example.com",
    "Authorization: §",
    "X-Api-Key: §\nAccept: */*",
    "PRIVATE-TOKEN:§",
    "password: §\nuser: alice",
    "sent Bearer § to it",
    '{"user": "alice", "password": "§", "n": 1}',
    '{"apiKey":"§"}',
    "{'client_secret': '§'}",
    r'"{\"token\": \"§\", \"n\": 1}"',
    '{"a": {"refresh_token":\n  "§"}}',
    "mysql -uroot -p§ shop",
    "sshpass -p § ssh host",
    "docker login -u alice -p § registry",
    "CREATE USER alice IDENTIFIED BY '§';",
    'get(url, auth=("alice", "§"))',
    "- name: DB_PASSWORD\n  value: §\n",
    '{"name": "DB_PASSWORD", "value": "§"}',
    '<add key="ApiKey" value="§"/>',
    'char password[] = "§";',
    'const apiKey = process.env.API_KEY || "§";',
    "token ?= §",
    "\x1b[1mAPI_KEY\x1b[0m=\x1b[32m§\x1b[0m",
]

# Prose and code have these forms too, so the value must look like a secret by itself.
LOOSE_FORMS = [
    "password: |\n  §\n",
    "api_key:\n  §\n",
    "ENV API_KEY §",
    "| api_key | § |",
    'client.setApiKey("§")',
    'API_KEY = (\n    "§"\n)',
    "const apiKey = `§`;",
    'password = """§"""',
    'API_KEYS = ["§"]',
]

CODE = """
key = self.get_envelope_key(many)
return Field(data_key='name')
token = tokens[index]
api_key: Optional[str] = None
secret = os.environ["APP_SECRET"]
password = request.form['password']
password = input("Password: ")
connect(user=user, password=password)
headers = {"Authorization": f"Bearer {token}"}
url = f"postgres://{user}:{password}@{host}/db"
errors = {"password": "Too short"}
assert token == "lparen"
POLICY_CREATE_SECRET = 0x00000020
token := lexer.Next()
let token = self.tokens.pop()?;
password: z.string().min(8),
const token = `Bearer ${secret}`;
TOKEN=$(cat file)
password: ${{ secrets.PASSWORD }}
id-token: write
"next-auth": "5.0.0-beta.25",
google-auth==2.35.0rc1
mysql -u root -p shop
"""

READABLE = [
    "add a password reset page",
    "Rotate the API key and the secret token every week",
    "support Bearer authentication and basic auth",
    "Authorization: only admins may delete a page",
    "Fix the token: it expires too early",
    "parse key=value pairs",
    "--max-tokens 500",
    "--max-tokens=500",
    "--token-budget 500",
    "--token-file secrets/token.txt",
    "--password-stdin registry",
    "--no-auth serve",
    "--author alice",
    "--key me.key",
    "--ssh-key ~/.ssh/id_ed25519",
    "--sort-key created_at_2",
    "--bypass cache1",
    "PWD=/home/alice/project",
    '{"input_tokens": 1200, "key": "PROJ-12", "token_type": "bearer", "auth": true}',
    "src/auth/token.py:12: error",
    "test_token_refresh.py:12",
    "auth::login",
    "PASS: test_login",
    "/srv/task-management-system-design/surveyJsonParser.ts",
    "ouroboros.programs.interview",
    "4e17040ca9b1f3d2c8a7e6f5d4c3b2a190817263",
    "sha256:" + "0123456789abcdef" * 4,
    "123e4567-e89b-12d3-a456-426614174000",
    "ssh://git@example.com:22/team/repo.git",
    "http://localhost:8080/@alice?page=2",
    "docker run -u 1000:1000 image",
    "비밀번호 재설정 페이지 추가",
]

secrets = st.text(ALPHANUMERIC, min_size=8, max_size=40).map(lambda text: f"Zq7{text}")
prose = st.lists(st.sampled_from(["add", "the", "page", "é", "src/a.py", "42", "\n"])).map(" ".join)
syntax = st.lists(
    st.sampled_from([*"\"'\\:=@/?&{}[] \n-.,", "token", "key", "://", "Bearer ", "eyJ", "a1"])
).map("".join)


@pytest.mark.parametrize("form", FORMS)
def test_only_the_secret_is_hidden(form):
    assert redact_text(form.replace("§", "hunter2x")) == form.replace("§", MARKER)


@pytest.mark.parametrize("form", LOOSE_FORMS)
def test_in_a_loose_form_only_a_value_that_looks_like_one_is_hidden(form):
    for value in (noise(32), "Winter2019!"):
        assert redact_text(form.replace("§", value)) == form.replace("§", MARKER)
    assert redact_text(plain := form.replace("§", "optional_value")) == plain


@pytest.mark.parametrize("line", CODE.strip().split("\n"))
def test_code_is_left_alone(line):
    assert redact_text(line) == line


def test_a_secret_that_grep_has_coloured_is_hidden_whole():
    assert redact_text(f"a \x1b[31m\x1b[Kghp\x1b[m\x1b[K_{noise(36)} b") == (
        f"a \x1b[31m\x1b[K{MARKER} b"
    )


@given(st.sampled_from(TOKENS), st.integers(1, 100))
def test_a_stream_hides_a_secret_wherever_its_pieces_end(token, size):
    data, passed = b"\xff one\n" + token.encode() + b"\ntwo", bytearray()
    stream = RedactingStream(passed.extend)
    for start in range(0, len(data), size):
        stream.write(data[start : start + size])
    stream.close()
    assert passed == b"\xff one\n[redacted]\ntwo"


@pytest.mark.parametrize(
    ("name", "value", "known"),
    [
        ("DEPLOY_TOKEN", "lantern-meadow", "lantern-meadow"),
        ("DATABASE_URL", "postgres://app:Winter2019@db/app", "Winter2019"),
        ("DB_PASSWORD", "postgres", None),
        ("TOKEN_TTL", "360000", None),
        ("SSH_AUTH_SOCK", "/tmp/ssh/agent.1", None),
        ("API_KEY", "your-api-key", None),
    ],
)
def test_which_variables_are_known_by_value(name, value, known):
    assert secrets_among({name: value}) == ({known} if known else set())


@pytest.mark.parametrize(
    "form",
    [
        "HOST=db.example.com\r\nexport PASSWORD='§' # mine\r\n",
        "ANYTHING=§\nMODE=production\n",
        '{"user": "someone-else", "password": "§"}',
        "machine example.com login alice password §\n",
        "db:5432:shop:alice:§\n",
        "§\n",
    ],
)
def test_a_secret_file_gives_its_secrets_and_not_its_settings(form):
    assert secrets_in(form.replace("§", "Winter2019!x")) == {"Winter2019!x"}


@given(st.sampled_from(FORMS), secrets, prose, prose)
def test_a_named_secret_survives_in_no_setting(form, secret, before, after):
    text = f"{before} {form.replace('§', secret)}\n{after}"
    assert secret not in redact_text(text)
    assert secret not in redact_argv(["run", text])[1]


@given(st.sampled_from(TOKENS), syntax, syntax)
def test_a_token_is_hidden_whatever_surrounds_it(token, before, after):
    assert token[-16:] not in redact_text(f"{before} {token} {after}")


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
def test_a_token_is_known_by_its_shape(token):
    assert redact_text(f"it said ({token}), twice") == f"it said ({MARKER}), twice"
    assert redact_argv([token]) == [MARKER]


@pytest.mark.parametrize("text", READABLE)
def test_ordinary_text_stays_readable(text):
    assert redact_text(text) == text
    assert redact_argv([text]) == [text]
    assert redact_argv(text.split()) == text.split()


@given(st.uuids(), st.binary(min_size=20, max_size=20), st.sampled_from(["", "--ref=", "runs/"]))
def test_ids_and_hashes_stay_readable(uuid, commit, prefix):
    argv = [f"{prefix}{uuid}", prefix + commit.hex(), prefix + commit.hex()[:7]]
    assert redact_argv(argv) == argv


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Authorization: Basic YTpi\nHost: a", "Authorization: §\nHost: a"),
        ("-H 'authorization: bearer abc' url", "-H 'authorization: §' url"),
        ('Authorization: Digest username="a", response="b"', "Authorization: §"),
        ("Cookie: theme=dark; sid=abc\nHost: a", "Cookie: §\nHost: a"),
        ("postgres://app:p@ss@db/app", "postgres://app:§@db/app"),
        ("postgres://app:p/s#s@db/app", "postgres://app:§@db/app"),
        (f"https://{noise(32)}@example.com/r", "https://§@example.com/r"),
        (r'{"password": "a \" b", "n": 1}', '{"password": "§", "n": 1}'),
        ('{"password": 1234, "n": 1}', '{"password": §, "n": 1}'),
        ('{"key": {"password": "s3cr3t"}}', '{"key": {"password": "§"}}'),
        ('{"password": "cut sho', '{"password": "§'),
        ("ENCRYPTION_KEY=letters", "ENCRYPTION_KEY=§"),
        ("log: " + pem()[:70], "log: §"),
    ],
)
def test_a_secret_of_several_parts_is_hidden_whole(text, expected):
    assert redact_text(text) == expected.replace("§", MARKER)


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["--Password", "two words", "x"], ["--Password", "§", "x"]),
        (["--password=two words"], ["--password=§"]),
        (["--env", "DB_PASSWORD=two words"], ["--env", "DB_PASSWORD=§"]),
        (["--token", "-dash"], ["--token", "§"]),
        (["--auth", "--token", "a"], ["--auth", "--token", "§"]),
        (["--auth", "--password=a b"], ["--auth", "§"]),
        (["--auth", "Bearer", "abc", "x"], ["--auth", "§", "§", "x"]),
        (["--password", "token", "--secret", "a"], ["--password", "§", "--secret", "§"]),
        (["-t", "abc", "Bearer abc"], ["-t", "§", "§"]),
        (["-u", "alice:two words"], ["-u", "alice:§"]),
        (
            ["--pin", "--12", "--pin=34", "-p56", "-p", "7"],
            ["--pin", "§", "--pin=§", "-p§", "-p", "§"],
        ),
        (["--token"], ["--token"]),
        (['{"credentials": {"a": ["}"], "b": 2}, "n": 1}'], ['{"credentials": §, "n": 1}']),
        (['{"key": {"password": "a"}}'], ['{"key": {"password": "§"}}']),
    ],
)
def test_an_argument_is_hidden_to_its_end(argv, expected):
    redacted = redact_argv(argv, secret_flags=["--pin", "-p"])
    assert redacted == [each.replace("§", MARKER) for each in expected]


@given(st.text(min_size=1).map(lambda text: f"Zq7{text}Zq7"), syntax, syntax)
def test_a_known_value_is_hidden_in_each_spelling(value, before, after):
    for spelling in (value, quote(value, safe=""), json.dumps(value)[1:-1]):
        assert "Zq7" not in redact_text(before + spelling + after, [value])
        assert "Zq7" not in redact_argv([before + spelling + after], secret_values=[value])[0]


def test_data_is_redacted_by_its_keys_and_by_what_is_learnt_later():
    data = {"a": ["quiet-harbour-lamp", 1], "password": "hunter2x", TOKENS[0]: None}
    assert redact_data(data) == {"a": data["a"], "password": MARKER, MARKER: None}
    learn_secrets(["quiet-harbour-lamp"])
    assert redact_data(data)["a"] == [MARKER, 1]


def test_known_values_that_overlap_leave_nothing():
    assert redact_text("<abcdefghij>", ["abcdefg", "defghij", ""]) == f"<{MARKER}>"


def test_a_short_known_value_is_hidden_only_where_it_stands_alone():
    assert redact_text("pin 12 in a12b.txt", ["12"]) == f"pin {MARKER} in a12b.txt"


@given(st.lists(syntax | st.text(st.characters())))
def test_any_arguments_come_back_one_for_one_and_changed_only_by_hiding(argv):
    for given_, redacted in zip(argv, redact_argv(argv), strict=True):
        assert redacted == given_ or MARKER in redacted


REPEATED = [
    *"a-\\\"' 1A=:.@",
    *[
        "a=",
        "a:",
        "key=",
        "key=/",
        "key:",
        "token:",
        "token: a b ",
        "key: a",
        '"key":[',
        '"token":',
    ],
    *["://", "://a:", "://a:b@", "eyJ", "-eyJ", "sk-", "Bearer ", "Bearer a", "-u a", "--key a"],
    *["-----BEGIN A-----", "-----BEGIN ", "?key=", "?a_key=/", "aB", '\\"key\\":', "a.", "a ="],
    *[
        "\x1b[1m",
        "mysql ",
        "token:\n a",
        'token=["a",',
        "token=(",
        "token=`",
        "token | ",
        "auth=('",
    ],
]


def test_repetitive_input_ends():
    """Quadratic work on any of these would take minutes, and meet the limit on processor time."""
    program = f"""
import resource
from ouroboros.kernel.redaction import redact_argv
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for unit in {REPEATED!r}:
    redact_argv(["token: " + unit * (60_000 // len(unit)) + " !"])
    redact_argv([unit * (60_000 // len(unit)) + " !"])
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
