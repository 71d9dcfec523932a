import base64
import json
import shutil

import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from ouroboros.kernel import keys
from support.command import Ooo
from support.runs import HONEST, numbered, statuses, written_check


@pytest.fixture
def receipt(bench):
    bench.commit({"tests/check.sh": "test -f 2.txt", "notes.md": "notes"})
    bench.seed(*numbered(1), {"description": "Two", "verify_command": "sh tests/check.sh"})
    bench.agent(HONEST)
    bench.run()
    bench.ooo("receipt", "latest", "-o", "receipt.json")
    return bench.project / "receipt.json"


def verify(ooo, *flags, code=0):
    return ooo("receipt", "verify", "receipt.json", *flags, code=code)


def key_pair(folder, name, passphrase=None):
    key = keys.generate()
    keys.save_private(folder / f"{name}.key", key, passphrase)
    keys.save_public(folder / f"{name}.pub", key)
    return key


def test_it_ties_seed_tree_and_checks_and_holds_in_a_clone_elsewhere(bench, receipt, tmp_path):
    statement = json.loads(receipt.read_text())
    tree = bench.git("rev-parse", f"ouroboros/{statement['predicate']['run_id']}^{{tree}}").strip()
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"] == [{"name": "project", "digest": {"gitTree": tree}}]
    criteria = statement["predicate"]["criteria"]
    assert [(each["before"], each["after"]) for each in criteria] == [("failed", "held")] * 2
    assert statement["predicate"]["usage"]["calls"] == 2
    assert str(tmp_path) not in receipt.read_text()

    bench.git("add", "-A")
    bench.git("commit", "-qm", "The pull request")
    (tmp_path / "ci").mkdir()
    ci = Ooo(tmp_path / "ci")
    bench.git("clone", "-q", bench.project, ci.project)
    assert verify(ci, "--json", "--seed", bench.seed_file).json["holds"] is True
    bench.seed(*numbered(1))
    assert "another Seed" in verify(ci, "--seed", bench.seed_file, code=1).err


def test_any_change_breaks_it_unless_allowed_and_no_verdict_rests_on_it(bench, receipt):
    bench.write({"notes.md": "other notes"})
    assert "differs from its tree in notes.md" in verify(bench.ooo, code=1).out
    verify(bench.ooo, "--allow-changes")

    bench.write({"1.txt": "wrong", "tests/check.sh": "true"})
    report = verify(bench.ooo, "--allow-changes", "--json", code=1).json
    assert statuses(report) == ["failed", "unverified"]
    assert report["changed_files"] == ["1.txt", "notes.md", "tests/check.sh"]


def test_the_checks_are_really_run_again(bench):
    bench.seed({"description": "d", "verify_command": f"test -f 1.txt -a ! -e {bench.notes}/off"})
    bench.agent(HONEST)
    bench.run()
    bench.ooo("receipt", "latest", "-o", "receipt.json")
    (bench.notes / "off").touch()
    assert "test -f 1.txt" in verify(bench.ooo, "--dry-run").out
    report = verify(bench.ooo, "--json", code=1).json
    assert report["same_tree"] and statuses(report) == ["failed"]


def test_an_edited_receipt_does_not_hold(bench, receipt):
    """test_receipt_rules.py has the table of edits that are found without running anything."""
    original = receipt.read_text()
    edits = [
        (lambda s: s["subject"][0]["digest"].update(gitTree="0" * 40), 1, "differs from its tree"),
        (lambda s: s["predicate"]["seed"].update(goal="Another"), 1, "does not match its digest"),
        (lambda s: s.clear(), 2, "is not a receipt"),
    ]
    for edit, code, message in edits:
        edit(statement := json.loads(original))
        receipt.write_text(json.dumps(statement))
        outcome = verify(bench.ooo, "--allow-changes", code=code)
        assert message in outcome.out + outcome.err


def test_a_signed_receipt_is_a_dsse_envelope_that_binds_its_signer(bench, receipt, tmp_path):
    ooo, key = bench.ooo, key_pair(tmp_path, "me", "open sesame")
    key_pair(tmp_path, "other")
    assert "not signed" in verify(ooo, "--key", tmp_path / "me.pub", code=1).err
    signing = ("receipt", "latest", "-o", receipt, "--key", tmp_path / "me.key")
    assert "OUROBOROS_KEY_PASSPHRASE" in ooo(*signing, code=2).err
    ooo(*signing, env={"OUROBOROS_KEY_PASSPHRASE": "open sesame"})

    report = verify(ooo, "--key", tmp_path / "me.pub", "--json").json
    assert report["signed_by"] == keys.fingerprint(keys.public_key(key))
    assert "another key" in verify(ooo, "--key", tmp_path / "other.pub", code=1).err
    # A verifier who knows only DSSE and the signer's key agrees.
    theirs = SSlibKey.from_crypto(key.public_key(), keyid=report["signed_by"])
    assert Envelope.from_dict(json.loads(receipt.read_text())).verify([theirs], 1)

    envelope = json.loads(receipt.read_text())
    forged = base64.b64decode(envelope["payload"]).replace(b'"calls": 2', b'"calls": 1')
    receipt.write_text(json.dumps(envelope | {"payload": base64.b64encode(forged).decode()}))
    assert "changed after it was signed" in verify(ooo, code=1).err


def test_written_checks_and_judgements_travel_with_it(bench, model):
    check = written_check("1", "sh hidden/t.sh", "1.txt", {"hidden/t.sh": "grep -q 1 1.txt"})
    model.answers["CheckDrafts"] = {"checks": [check, written_check("2", None)]}
    bench.seed("One", "Two")
    bench.agent(HONEST)
    bench.run()
    bench.ooo("receipt", "latest", "-o", "receipt.json")
    shutil.rmtree(bench.ooo.home)
    asked = len(model.questions)

    assert "was not asked again" in verify(bench.ooo).out
    bench.write({"2.txt": "what the judge never saw"})
    report = verify(bench.ooo, "--allow-changes", "--json", code=1).json
    assert statuses(report) == ["passed", "unverified"] and len(model.questions) == asked

    statement = json.loads((bench.project / "receipt.json").read_text())
    statement["predicate"]["criteria"][0]["check"]["files"][0]["path"] = "../outside"
    bench.write({"receipt.json": json.dumps(statement)})
    assert "outside the project" in verify(bench.ooo, code=1).err


def test_the_receipt_of_a_failed_run_never_holds(bench):
    bench.seed(*numbered(1))
    bench.agent("true")
    bench.run("--retries", 0, code=1)
    assert "will not verify" in bench.ooo("receipt", "latest", "-o", "receipt.json").err
    bench.write({"1.txt": "1\n"})
    assert "the run is failed" in verify(bench.ooo, "--allow-changes", code=1).out
