"""Plugins with a role, for tests of runs."""

import textwrap

from support.plugins import command, install


def install_role(ooo, role, code, name="probe", events=None, **more):
    """`code` has `request`, and sets `reply`."""
    main = (
        "import json, os, pathlib, sys, time\nrequest = json.load(sys.stdin)\nreply = {}\n"
        f"{textwrap.dedent(code)}\njson.dump(reply, sys.stdout)\n"
    )
    extra = {"events": events} if events else {}
    extra |= {"timeout_seconds": more.pop("timeout")} if "timeout" in more else {}
    commands = [command("go", name, role=role, **extra)]
    install(ooo, name, files={"main.py": main}, schema_version="1.1", commands=commands, **more)
    if role in ("runtime", "model"):
        ooo("plugin", "trust", name, "--scope", f"role:{role}")


def data_of(ooo, name="probe"):
    return ooo.home / "plugin-data" / name / "home"
