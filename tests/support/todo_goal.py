"""What the scripted model says when `ooo auto` is asked for a todo list."""

GOAL = "파이썬으로 만든 명령줄 할 일 목록"


def interview(clarity, gaps=(), decisions=None, withdrawn=()):
    dimensions = ("goal", "constraint", "success_criteria", "context")
    return {
        "decisions": [decision()] if decisions is None else decisions,
        "withdrawn": list(withdrawn),
        "gaps": list(gaps),
        "clarity": {f"{name}_clarity": clarity for name in dimensions},
    }


def decision(answer="Items are kept in todo.txt.", source="assumption", evidence="", risk="none"):
    about = {"section": "outputs", "question": f"Is this so: {answer}", "answer": answer}
    return about | {"source": source, "evidence": evidence, "risk": risk}


def gap(topic, risk="none"):
    asked = {"question": f"What about {topic}?", "recommended": f"The usual {topic}."}
    return asked | {"section": "constraints", "topic": topic, "risk": risk}


def draft(**changes):
    criterion = {
        "id": "1",
        "description": "`python todo.py add TEXT` stores an item, and `python todo.py` lists them",
        "verify_command": "python todo.py add 우유 && python todo.py",
        "expected_artifacts": ["todo.py"],
        "output_assertion": "우유",
        "depends_on": [],
        "invariant": False,
    }
    return {
        "constraints": ["Standard library only"],
        "criteria": [criterion | changes],
        "terms": [],
        "protected": [],
        "may_change": [],
        "how_to_try": "python todo.py add milk\npython todo.py",
    }


ANSWERS = {"InterviewRound": interview(0.9), "Draft": draft(), "Review": {"faults": []}}

WRITE_TODO = """cat > todo.py <<'END'
import sys
with open("todo.txt", "a+") as items:
    if sys.argv[1:2] == ["add"]:
        print(sys.argv[2], file=items)
    else:
        items.seek(0)
        print(items.read(), end="")
END
"""


def term(name, type="text", description="d"):
    return {"name": name, "type": type, "description": description}


def revision(**changes):
    lists = ("constraints_added", "constraints_removed")
    lists += ("criteria_changed", "criteria_added", "criteria_removed")
    return {"goal": None, "terms": None, **{name: [] for name in lists}, **changes}


def criterion(id, **changes):
    """The one that `support.runs.HONEST` meets."""
    wanted = {"description": f"File {id} holds {id}", "verify_command": f"grep -qx {id} {id}.txt"}
    rest = {"expected_artifacts": [], "output_assertion": None, "depends_on": []}
    return {"id": id, **wanted, **rest, "invariant": False, **changes}
