import subprocess

import pytest

from support.plugins import command, install


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ooo pr", ["pr", "probe"]),
        ("ooo probe ''", ["go"]),
        ("ooo probe go --l", ["--loud"]),
        ("ooo interview l", ["list"]),
        ("ooo run --no-a", ["--no-apply"]),
        ("ooo plugin ins", ["inspect", "install"]),
    ],
)
def test_bash_completes(ooo, line, offered):
    install(ooo, commands=[command(options=[{"name": "loud", "type": "boolean"}])])
    script = f"""eval "$(ooo completion bash)"
        COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _ooo_completion ooo; echo "${{COMPREPLY[@]}}" """

    said = subprocess.check_output(["bash", "-c", script], env=ooo.env, text=True)

    assert said.split() == offered
