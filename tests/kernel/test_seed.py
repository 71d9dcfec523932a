import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from ouroboros.kernel.errors import BadInput
from ouroboros.kernel.home import Home
from ouroboros.kernel.seed.files import dump_seed, load_seed, parse_seed, save_seed
from ouroboros.kernel.seed.model import Check

HEAD = "goal: g\nacceptance_criteria:\n"

FULL = """\
goal: 장보기 목록
task_type: Code
constraints: [No network]
acceptance_criteria:
  - description: Adds an item
    verify_command: sh shop.sh add milk
    expected_artifacts: shop.sh, ./docs/
    output_assertion: milk
    investment: {difficulty: low}
  - {criterion: Lists items, verify_command: NONE, verify_exemption_reason: visual, depends_on: 1}
ontology_schema:
  name: Shop
  description: Things to buy
  fields: [{name: item, field_type: string, description: One thing, layer: core}]
evaluation_principles: [{name: small, description: Keep it small, weight: 0.5}, "Fast: very"]
exit_conditions: [{name: done, description: All hold, evaluation_criteria: 2 of 2}]
brownfield_context:
  project_type: brownfield
  context_references: [{path: lib, role: reference}, src]
  repository: shop
metadata: {seed_id: seed_1, version: 1.10, created_at: 2026-03-01T10:00:00Z, order: 3}
"""


def read(text):
    return parse_seed(text, "seed.yaml").seed


def criterion(text):
    (only,) = read(HEAD + text).acceptance_criteria
    return only


def test_the_documented_format():
    seed, warnings = parse_seed(FULL, "seed.yaml")
    first, second = seed.acceptance_criteria

    assert warnings == ()
    assert first.check == Check(
        command="sh shop.sh add milk", artifacts=("shop.sh", "docs"), assertion="milk"
    )
    assert (second.description, second.check, second.depends_on) == ("Lists items", None, ("1",))
    assert seed.ontology_schema.fields[0].model_dump() == {
        "name": "item",
        "type": "string",
        "description": "One thing",
        "required": True,
        "layer": "core",
    }
    assert [(each.name, each.weight) for each in seed.evaluation_principles] == [
        ("small", 0.5),
        ("principle_2", 1.0),
    ]
    assert seed.exit_conditions[0].criteria == "2 of 2"
    assert [each.path for each in seed.brownfield_context.context_references] == ["lib", "src"]
    assert (seed.metadata.version, seed.metadata.order) == ("1.10", 3)
    assert first.investment == {"difficulty": "low"}
    with pytest.raises(ValidationError):
        seed.goal = "another"


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda seed: "\ufeff" + FULL.replace("\n", "\r\n"),
        lambda seed: f"---\n{FULL}---\n",
        dump_seed,
        lambda seed: json.dumps(seed.model_dump(mode="json"), indent="\t"),
        lambda seed: "\ufeff" + json.dumps(seed.model_dump(mode="json"), separators=(",", ":")),
    ],
)
def test_other_spellings_of_one_seed_read_the_same(rewrite, tmp_path):
    seed = read(FULL)
    (tmp_path / "seed").write_bytes(rewrite(seed).encode())
    assert load_seed(tmp_path / "seed").seed == seed


@given(st.text(min_size=1).map(str.strip).filter(bool))
def test_any_text_survives_json_and_our_own_yaml(text):
    seed = read(json.dumps({"goal": text, "acceptance_criteria": [text], "note": [text]}))
    assert (seed.goal, seed.acceptance_criteria[0].description, seed.note) == (text, text, [text])
    assert read(dump_seed(seed)) == seed


@pytest.mark.parametrize(
    ("written", "description"),
    [
        ("- Errors look like this: file, line", "Errors look like this: file, line"),
        ('- It prints: "ok"', 'It prints: "ok"'),
        ("- It returns: [1, 2]", "It returns: [1, 2]"),
        ("- The version is: 1.10", "The version is: 1.10"),
        ("- It supports:\n    - add\n    - list", "It supports: add; list"),
        ("- {description: Adds, lists, and removes, id: A}", "Adds, lists, and removes"),
        ("- content: Plain", "Plain"),
        ("- 404\n-", "404"),
    ],
)
def test_descriptions_are_read_as_typed(written, description):
    assert criterion(written).description == description


@pytest.mark.parametrize("text", ["true", "no", "1.10", "007", "12:30", "2026-01-01", "1e3"])
def test_a_check_is_text_whatever_it_looks_like(text):
    written = f"- {{description: d, verify_command: {text}, output_assertion: {text}, id: {text}}}"
    assert criterion(written).check == Check(command=text, assertion=text)
    assert criterion(written).id == text


@pytest.mark.parametrize(
    ("written", "id_and_description"),
    [
        ("- It builds:\n    verify: make", ("1", "It builds")),
        ("- AC 1:\n    description: It builds\n    verify: make", ("AC-1", "It builds")),
    ],
)
def test_a_check_under_a_heading_is_not_lost(written, id_and_description):
    found = criterion(written)
    assert ((found.id, found.description), found.verify_command) == (id_and_description, "make")


def test_merge_keys_and_aliases_work():
    seed = read(
        "common: &c {verify_command: make}\n" + HEAD + "- {<<: *c, description: a}\n"
        "- {<<: *c, description: b, verify_command: own}"
    )
    assert [each.verify_command for each in seed.acceptance_criteria] == ["make", "own"]


def test_the_semantic_key_follows_the_formula_unless_one_is_stored():
    # printf '{"description":"우유","expected_artifacts":[],"output_assertion":null,
    # "verify_command":null}' | sha256sum
    assert criterion("- 우유").semantic_ac_key == "ac_e33c39a5d5de5469"
    assert criterion("- {description: d, semantic_ac_key: ac_0}").semantic_ac_key == "ac_0"


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (HEAD + "- {description: d, gate: make}", "line 3: `gate` looks like a check"),
        (HEAD + "- {description: d, verify_comand: make}", "`verify_comand` looks like a check"),
        (HEAD + "- {description: d, verify: a, verify_command: b}", "`verify` looks like a check"),
        (HEAD + "- d\nverify: [make]", "line 4: `verify` looks like a check"),
        (HEAD + "- {description: d, protect: [tests]}", "`protect` has no effect"),
        (HEAD + "- {description: d, verify: make, expect: Exit code 0}", "names an outcome"),
    ],
)
def test_what_looks_like_a_guard_and_is_none_draws_a_warning(text, warning):
    (only,) = parse_seed(text, "seed.yaml").warnings
    assert warning in only


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
TOWER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the file is empty"),
        ("just words", "line 1: expected keys such as `goal:`"),
        ("goal: a\ngoal: b", "line 2: duplicate key `goal`"),
        ('{"goal": "a",\n"goal": "b"}', "line 2: duplicate key `goal`"),
        (HEAD + "- d\nnotes: {a: 1,\n  a: 2}", "line 5: duplicate key `a`"),
        ("goal: a: b", "line 1: not valid YAML at column 8"),
        ("goal: a\n\x1b", "line 2: holds a control character"),
        (HEAD + "- d\n---\ngoal: b", "line 5: a second document"),
        ("goal: ' '\nacceptance_criteria: [a]", "line 1: `goal` is missing or empty"),
        ("goal: g\nacceptance_criteria: []", "line 2: `acceptance_criteria` is missing or empty"),
        ("goal: g\nacceptance_critera: [a]", "line 2: .*`acceptance_critera` is unknown"),
        (HEAD + "- a\n- {id: 1, description: b}", "line 4: duplicate id `1`"),
        (HEAD + "- {description: a, depends_on: [9]}", "line 3: `depends_on` names `9`"),
        (HEAD + "- {description: a, depends_on: [1]}", "line 3: dependency cycle: 1 > 1"),
        (HEAD + "- {content: a, depends_on: 2}\n- {content: b, depends_on: 1}", "cycle: 1 > 2 > 1"),
        (HEAD + "- verify_command: make", "line 3: `description`: it is missing"),
        (HEAD + "- {description: d, expect: hi}", "line 3: `output_assertion` needs"),
        (HEAD + "- description: d\n  verify: ! grep x f", "line 4: YAML reads the `!`"),
        (HEAD + "- description: d\n  verify: [ -f x ]", "line 4: YAML reads this as a list"),
        (HEAD + "- description: d\n  invariant: maybe", "line 4: `invariant`"),
        (HEAD + "- {description: d, artifacts: [../x]}", "not a path inside"),
        (HEAD + "- {description: d, artifacts: /etc/passwd}", "not a path inside"),
        (HEAD + "- {description: d, artifacts: '*.py'}", "cannot hold '\\*'"),
        (HEAD + "- {description: d, artifacts: 'a,b'}", "cannot hold ','"),
        (HEAD + "- d\nx: !!python/object/apply:os.getcwd []", "line 4: YAML reads the `!`"),
        (HEAD + "- d\nmetadata:\n  ambiguity_score: 7", "line 5: `ambiguity_score`"),
        pytest.param(HEAD + "- d\n" * 1001, "at most 1,000 criteria", id="many"),
        pytest.param("#" * 1_000_001, "larger than the limit of 1 MB", id="large"),
        pytest.param("[" * 51 + "]" * 51, "nested too deep", id="deep"),
        pytest.param("[" * 500_000, "(nested too deep|nesting depth)", id="very deep"),
        pytest.param(TOWER, "nested too deep", id="deep by aliases"),
        pytest.param(BOMB, "aliases expand past the limit", id="bomb"),
        ("goal: &g [*g]", "has no value yet"),
    ],
)
def test_a_bad_seed_is_refused_with_its_file_and_line(text, message):
    with pytest.raises(BadInput, match=f"^seed.yaml.*{message}"):
        read(text)


def test_saving_never_overwrites_or_leaves_the_folder(tmp_path):
    home = Home(tmp_path / "state")
    first = save_seed(read(FULL), home)
    other = save_seed(read(FULL), home, origin="plugin:x")
    escaping = save_seed(read(FULL).with_metadata(seed_id="../../x"), home)

    assert first == home.seeds / "seed_1.yaml" == save_seed(read(FULL), home)
    assert sorted(home.seeds.iterdir()) == sorted([first, other, escaping])
    assert load_seed(first).seed == read(FULL)
    assert load_seed(other).seed.metadata.origin == "plugin:x"


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("- description: d\n  verify: ls\n  expect: Added #1", "line 5: YAML takes `#1` for"),
        ("- description: d\n  verify: ls\n  expect: Added  # the reply", None),
        ("- description: d\n  verify: ls\n  expect: 'None'", "`None` stands for no assertion"),
        ("- description: d\n  verify: ls\n  expect: NONE", None),
        ("- description: d\n  verify: |\n    test -f a\n    test -f b", "only the last line"),
        ("- description: d\n  verify: |\n    set -eu\n    test -f a\n    test -f b", None),
        ("- description: d\n  verify: |\n    python -c '\n    print(1)'", None),
        ("- Login:\n  - description: d\n    verify_command: ls", "holds a check that is not run"),
        ("- description: d\n  children: [{verify_command: ls}]", "`children` holds a check"),
        ("- d\nprotect: [tests]", "The Seed's or a criterion's key is `protected`"),
    ],
)
def test_no_check_is_weakened_in_silence(text, warning):
    warnings = parse_seed(HEAD + text, "seed.yaml").warnings
    assert [warning in each for each in warnings] == ([True] if warning else [])


def test_quoted_spaces_belong_to_an_assertion_and_survive_saving():
    seed = read(HEAD + "- {description: d, verify: ls, expect: ' 5 '}")
    assert seed.acceptance_criteria[0].output_assertion == " 5 "
    assert read(dump_seed(seed)) == seed
