"""What an agent and a check find in a copy. programs/run/test_copies.py has the whole runs."""

import pytest

from support.developer import shell

GREET = "#!/bin/sh\necho hello\n"


@pytest.mark.parametrize(
    ("prepare", "variables", "command"),
    [
        ("", {"PATH": "{project}/bin:{path}"}, "greet"),
        ("ln -s project ../alias", {"PATH": "{root}/alias/bin:{path}"}, "greet"),
        ('ln -s "$PWD/bin/greet" ../tools', {}, "greet"),
        ("", {"APP_ROOT": "{project}"}, '"$APP_ROOT/bin/greet"'),
        ("", {"PYTHONPATH": "{project}/bin"}, "python3 -c 'import words'"),
        ("", {"PYTHONPATH": "bin"}, "python3 -c 'import words'"),
        ('ln -s "$PWD/bin" tracked; git add tracked', {}, "tracked/greet"),
        ('ln -s "$PWD/bin" ignored', {}, "ignored/greet"),
        ("", {}, "../project/bin/greet"),
        ("ln -s project ../alias", {}, "../alias/bin/greet"),
        ("", {}, "'{project}/bin/greet'"),
        ('echo "$PWD/bin/greet" > ignored', {}, "sh ignored"),
        (
            "ln -s project ../alias",
            {"PWD": "{root}/alias", "CFLAGS": "-I{root}/alias/bin"},
            '"${{CFLAGS#-I}}/greet"',
        ),
    ],
)
def test_what_led_into_the_users_folder_leads_to_the_work(
    bench, try_work, prepare, variables, command
):
    bench.commit({"bin/greet": GREET, "bin/words.py": "print('hello')", ".gitignore": "ignored\n"})
    shell(bench.ooo, f"chmod +x bin/greet; {prepare}")
    places = {"project": bench.project, "root": bench.ooo.root, "path": bench.ooo.env["PATH"]}
    bench.ooo.env |= {name: value.format(**places) for name, value in variables.items()}
    links = {link: link.readlink() for link in bench.project.iterdir() if link.is_symlink()}

    tried = try_work("sed -i s/hello/howdy/ bin/greet bin/words.py", command.format(**places))

    assert tried.output == "howdy\n"
    assert set(tried.files) == {"bin/greet", "bin/words.py"}
    assert {link: link.readlink() for link in links} == links


def test_a_token_in_a_remotes_address_stays_at_home(bench, try_work):
    bench.commit({"a": ""})
    bench.git("remote", "add", "origin", "https://user:PLANTED@git.example/shop")

    seen = try_work("cat .git/config > seen").files["seen"]

    assert "https://git.example/shop" in seen and "PLANTED" not in seen


def test_ignored_inputs_and_empty_folders_are_there(bench, try_work):
    inputs = ["data/target/y.csv", "data/teapot.obj", "wheels/a.whl", "build/config.h", ".cache/m"]
    ignore = {".gitignore": "data\nwheels\nbuild\n.cache\nlogs\nout\ndist\n*.dat\n"}
    stale = ["build/stale", "out/stale", "static/dist/stale"]
    listing = {".worktreeinclude": "config.h\n.cache/\n"}
    bench.commit(dict.fromkeys([*inputs, *stale, "samples/a.dat"], "") | ignore | listing)
    shell(bench.ooo, "mkdir -p logs/old untracked; truncate -s 300M data/large")
    there = f"ls {' '.join(inputs)} && touch logs/old/a out/a data/lock && head -c 1 data/large"

    tried = try_work(
        "head -c 9 /dev/zero > samples/new.png; cd untracked && touch 1.txt",
        f'{there} && [ -z "$(find . -name stale)" ] && test -e untracked/1.txt',
    )

    assert set(tried.files) == {"samples/new.png", "untracked/1.txt"}


def test_work_that_spells_out_the_copy_gets_the_projects_path(bench, try_work):
    tried = try_work('echo "root = $PWD/data" > conf')
    assert tried.files == {"conf": f"root = {bench.project}/data\n"}


def test_a_venv_that_nothing_ignores_is_no_part_of_the_work(bench, try_work):
    bench.commit({"a": ""})
    shell(bench.ooo, "python3 -m venv --without-pip mine")

    tried = try_work("python3 -m venv --without-pip theirs", "mine/bin/python -V")

    assert (tried.environment.borrowed, tried.files) == (("mine",), {})


SECRETS = {".env": "DB=local\n", "certs/dev.key": "key\n", "config/.env.local": "OTHER=1\n"}


@pytest.mark.parametrize(
    ("listing", "lent"),
    [
        (None, []),
        (b"/.env\n", [".env"]),
        (b"\xef\xbb\xbf.env*\r\n# Keys\r\n", [".env", "config/.env.local"]),
        (b".env*\ncerts/\n!*.local\n", [".env", "certs/dev.key"]),
    ],
)
def test_secrets_are_lent_only_as_worktreeinclude_lists_them(bench, try_work, listing, lent):
    bench.commit({".gitignore": ".env*\n*.key\n_version.py\n", "_version.py": "", **SECRETS})
    bench.write({".worktreeinclude": listing} if listing else {})

    tried = try_work("true", f"ls _version.py {' '.join(SECRETS)} 2> /dev/null; true")

    assert sorted(tried.output.split()) == sorted(["_version.py", *lent])
    assert len(tried.environment.withheld) == len(SECRETS) - len(lent)
