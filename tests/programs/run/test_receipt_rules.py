"""Reading, signing and reassessing a receipt, on the one that release 0.1.0 wrote."""

import json
import tarfile
from base64 import b64encode
from pathlib import Path

import pytest

from ouroboros.kernel import keys
from ouroboros.kernel.errors import BadInput, Refused
from ouroboros.kernel.evaluation.verdicts import Baseline, Checked, CheckResult
from ouroboros.programs.run.receipt.envelope import PAYLOAD_TYPE, open_receipt, sign_receipt
from ouroboros.programs.run.receipt.verifying import Examination, contradictions, reassess

with tarfile.open(Path(__file__).parents[2] / "homes" / "0.1.0.tar.xz") as home:
    RELEASED = home.extractfile("receipt.json").read()
KEY = keys.generate()
PUBLIC = keys.public_key(KEY)


@pytest.fixture
def opened(tmp_path):
    def open_document(document):
        (tmp_path / "receipt.json").write_text(json.dumps(document))
        return open_receipt(tmp_path / "receipt.json")

    return open_document


def released_envelope(payload, payload_type=PAYLOAD_TYPE):
    """As release 0.1.0 built it, without the library."""
    signed = b"DSSEv1 %d %b %d %b" % (
        len(payload_type),
        payload_type.encode(),
        len(payload),
        payload,
    )
    signature = {
        "keyid": keys.fingerprint(PUBLIC),
        "sig": b64encode(KEY.sign(signed)).decode(),
        "publicKey": PUBLIC,
    }
    return {
        "payloadType": payload_type,
        "payload": b64encode(payload).decode(),
        "signatures": [signature],
    }


def test_a_released_envelope_opens_and_todays_is_the_same(opened):
    statement, signer = opened(released_envelope(RELEASED))

    assert (signer, list(contradictions(statement.predicate))) == (PUBLIC, [])
    payload = json.dumps(statement.document()).encode()
    assert sign_receipt(statement, KEY) == released_envelope(payload)


def signature(envelope):
    return envelope["signatures"][0]


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (lambda e: e.update(payload=b64encode(RELEASED + b" ").decode()), Refused),
        (lambda e: signature(e).update(sig=b64encode(bytes(64)).decode()), Refused),
        (lambda e: signature(e).update(publicKey=keys.public_key(keys.generate())), Refused),
        (lambda e: signature(e).update(publicKey="not hex"), Refused),
        (lambda e: signature(e).pop("publicKey"), BadInput),
        (lambda e: e.update(signatures=[]), BadInput),
        (lambda e: e.update(payload=5), BadInput),
        (lambda e: e.update(payload="not base64!"), BadInput),
        (lambda e: e.update(released_envelope(RELEASED, "text/plain")), BadInput),
    ],
)
def test_an_envelope_without_a_right_signature_is_refused(opened, edit, error):
    edit(envelope := released_envelope(RELEASED))
    with pytest.raises(error, match="changed after" if error is Refused else "is not a receipt"):
        opened(envelope)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda s: s.update(predicateType="urn:ouroboros-os:receipt:v2"), "upgrade"),
        (lambda s: s["predicate"].pop("files"), "/predicate/files"),
        (lambda s: s.clear(), "is not a receipt"),
    ],
)
def test_a_file_of_another_shape_is_bad_input(opened, edit, said):
    edit(statement := json.loads(RELEASED))
    with pytest.raises(BadInput) as error:
        opened(statement)
    assert said in error.value.message + error.value.hint


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda p: p["seed"].update(goal="Another"), "its Seed does not match its digest"),
        (lambda p: p["criteria"][0]["check"].update(command="true"), "criterion 1 is not as its"),
        (lambda p: p["criteria"][0].update(check_source="project"), "criterion 1 is not as its"),
        (lambda p: p["criteria"].pop(), "criterion 2 is not as its Seed"),
    ],
)
def test_a_receipt_must_agree_with_its_own_seed(opened, edit, said):
    statement = json.loads(RELEASED)
    edit(statement["predicate"])
    assert said in next(contradictions(opened(statement).statement.predicate))


@pytest.mark.parametrize(
    ("recorded", "before", "after", "changed", "status"),
    [
        ({}, "failed", "held", [], "passed"),
        ({}, "failed", "held", ["notes.md"], "passed"),
        ({}, "failed", "held", ["test_added.py"], "passed"),
        ({}, "failed", "failed", [], "failed"),
        ({}, "failed", "held", ["check.sh"], "unverified"),
        ({"rests_on": ["1.txt"]}, "failed", "held", ["1.txt"], "unverified"),
        ({"judgement": None}, "failed", "held", [], "passed"),
        ({"judgement": None, "evidence": ""}, "held", "held", [], "unverified"),
        # The released record tells of an earlier run that saw the check fail.
        ({"judgement": None}, "held", "held", [], "passed"),
        ({"judgement": None, "doubt": "it was shown"}, "failed", "held", [], "unverified"),
        ({"judgement": None, "check": None}, None, None, [], "unverified"),
        ({"status": "preexisting"}, "failed", "failed", [], "failed"),
        ({"check_source": "project"}, "failed", "failed", [], "preexisting"),
    ],
)
def test_a_criterions_status_in_the_folder_as_it_is(
    opened, recorded, before, after, changed, status
):
    statement = json.loads(RELEASED)
    statement["predicate"]["criteria"][0].update(recorded, before=before)
    receipt = opened(statement).statement.predicate
    record, checked = receipt.criteria[0], {}
    if record.check:
        result, baseline = CheckResult(outcome=after), Baseline(outcome=before)
        checked[record.id] = Checked(commit="", result=result, before=baseline)
    steering = {record.check: ["check.sh", "test_added.py"]}
    found = Examination(not changed, changed, checked, steering, False, unlisted_guards=[])

    assert reassess(receipt, found)[0].status == status
