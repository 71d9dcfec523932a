"""The setting `store`, and where its password does not go. No server is needed."""

import pytest

from ouroboros.kernel.process import inherited_environment, running
from ouroboros.kernel.store_url import parse_store_url, with_password_from
from ouroboros.kernel.workspace.placements import ProjectNames, remote_names


@pytest.mark.parametrize(
    ("given", "shown", "password"),
    [
        ("postgresql://u:abc@h/db", "postgresql://u@h/db", "abc"),
        (" postgres://u:a%2Fb@c:#@h:1/db\n", "postgres://u@h:1/db", "a/b@c:#"),
        ("postgresql://u@corp:abc@h/db", "postgresql://u%40corp@h/db", "abc"),
        (
            "postgresql://h/db?password=a%20b&sslmode=require",
            "postgresql://h/db?sslmode=require",
            "a b",
        ),
        ("postgresql://u@[::1]:1,h:2/db", "postgresql://u@[::1]:1,h:2/db", None),
        ("postgresql:///db?host=/run/pg", "postgresql:///db?host=/run/pg", None),
    ],
)
def test_a_url_is_parted_from_its_password(given, shown, password):
    url = parse_store_url(given)
    assert (url.shown, url.secrets.get("password")) == (shown, password)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:hunter@h/db",
        "host=h password=hunter",
        "postgresql://u:hun/ter@h/db",
        "postgresql://u:hun?ter@h/db",
        "postgresql://u:hunter/db",
        "postgresql://u:hunter@h/db?sslrootcert=ca.pem",
    ],
)
def test_a_url_that_is_refused_is_not_quoted(ooo, url):
    for said in (ooo("config", "set", "store", url, code=2), ooo("store", "migrate", url, code=2)):
        assert "must be a URL" in said.err and "hun" not in said.err


def test_config_shows_no_password_however_plain(ooo):
    said = [ooo("config", "set", "store", "postgresql://u:abc@127.0.0.1/db").out]
    said += [ooo("config", "show").out, ooo("config", "show", "store", "--json").out]

    assert all("postgresql://u@127.0.0.1/db" in text and "abc" not in text for text in said)


def test_pgpassword_counts_only_where_the_url_has_none():
    def password(url):
        return parse_store_url(with_password_from({"PGPASSWORD": "a&b"}, url)).secrets["password"]

    assert (password("postgres://h/db?x=y"), password("postgres://u:c@h")) == ("a&b", "c")


@pytest.mark.parametrize(
    ("password", "name", "value", "is_given"),
    [
        ("postgres", "PGPASSWORD", "postgres", False),
        ("postgres", "DATABASE_URL", "postgres://me:postgres@h/db", False),
        ("postgres", "DSN", "host=h password=postgres user=me", False),
        ("postgres", "PGUSER", "postgres", True),
        ("postgres", "PGDATA", "/var/lib/postgresql", True),
        ("long/and-telling", "NOTE", "see long%2Fand-telling", False),
        ("other", "OUROBOROS_STORE", "postgres://h/db", False),
    ],
)
def test_no_child_gets_a_variable_with_the_password(monkeypatch, password, name, value, is_given):
    monkeypatch.setattr(running, "_withheld", {password})
    monkeypatch.setenv(name, value)
    assert (name in inherited_environment()) == is_given


def test_no_file_of_a_project_chooses_the_store(bench):
    url = "postgresql://127.0.0.1:1/db"
    config = f'[store]\nurl = "{url}"\n'
    bench.write({".env": f"OUROBOROS_STORE={url}\n", "config.toml": config})
    bench.write({".ouroboros/config.toml": config})

    assert bench.ooo("status", "--json").json == []
    assert bench.ooo("config", "show", "store", "--json").json["url"] is None


def test_the_driver_is_loaded_only_for_a_shared_store(ooo):
    assert "psycopg" not in ooo("status", env={"PYTHONPROFILEIMPORTTIME": "1"}).err

    (ooo.root / "psycopg.py").write_text("raise ImportError('it is not installed')")
    env = {"PYTHONPATH": str(ooo.root), "OUROBOROS_STORE": "postgresql://127.0.0.1:1/db"}
    ooo.true_start = True
    for command in (["status"], ["store", "migrate"]):
        assert 'pip install "ouroboros-os[postgres]"' in ooo(*command, env=env, code=1).err


@pytest.mark.parametrize(
    ("url", "names"),
    [
        ("git@example.com:Team/App.git", ["example.com/team/app"]),
        ("ssh://git@example.com:2222/team/app", ["example.com/team/app"]),
        ("https://me:to/k@n@example.com/team/app.git/?token=x", ["example.com/team/app"]),
        ("/home/me/app", []),
        ("file:///home/me/app", []),
    ],
)
def test_a_remote_has_one_name_and_no_login(url, names):
    assert remote_names([url]) == names


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ((["a"], ["1"]), (["fork", "a"], ["shallow"]), True),
        ((["a"], ["1"]), (["b"], ["1"]), False),
        ((["a"], ["1"]), ([], ["1"]), True),
        (([], []), ([], []), False),
    ],
)
def test_projects_match_by_a_remote_or_else_by_a_first_commit(one, other, is_same):
    assert ProjectNames(*one).matches(ProjectNames(*other)) == is_same
