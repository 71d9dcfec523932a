import shlex
import subprocess
import sys

import pytest

from support.runs import HONEST, numbered

ASK = "from ouroboros.kernel.runtimes.nesting import started_by_our_agent as s; print(s())"
PROBE = shlex.join([sys.executable, "-c", ASK])


@pytest.mark.parametrize("start", ["{}", "env -i sh -c {!r}", "(env -i sh -c {!r} &)"])
def test_whatever_an_agent_starts_knows_it(bench, start):
    (bench.notes / "probe.sh").write_text(
        f"{PROBE} > '{bench.notes}/out'; : > '{bench.notes}/done'"
    )
    bench.agent(f"{start.format(f'sh {bench.notes}/probe.sh')}; await done; {HONEST}")
    bench.seed(*numbered(1))

    bench.run()

    assert (bench.notes / "out").read_text() == "True\n"


def test_a_process_of_the_user_is_not_taken_for_an_agents():
    assert subprocess.check_output(PROBE, shell=True, env={}) == b"False\n"
