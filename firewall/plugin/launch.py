"""The one place where a plugin's code is started, for a command or a hook."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...kernel import process
from ...kernel.home import Home
from ...plugins.grants import Grant
from ...plugins.manifest import HOME_PLACEHOLDER, OWN_PYTHON, Manifest
from ..sandbox.confined import run_confined
from ..sandbox.denials import Denial
from .folders import short_name_for
from .policy import Folders, environment_for, policy_for

Sink = Callable[[bytes], object]


class PluginLauncher(NamedTuple):
    manifest: Manifest
    grant: Grant
    folders: Folders
    home: Home

    async def run(
        self,
        entrypoint: str,
        arguments: Sequence[str],
        *,
        timeout: float,
        stdin: bytes | None,
        on_stdout: Sink,
        on_stderr: Sink,
        variables: Mapping[str, str | None],
        pass_fds: Sequence[int] = (),
        on_denial: Callable[[Denial], object] | None = None,
    ) -> process.Finished:
        argv = [*self._words(entrypoint), *arguments]
        cwd = self.folders.workspace if self.manifest.runs_in_workspace else self.folders.plugin
        merged = environment_for(self.grant, self.folders, process.inherited_environment()) | {
            **variables
        }
        env = {name: value for name, value in merged.items() if value is not None}
        if not self.grant.sandboxed:
            return await process.run(
                argv,
                cwd=cwd,
                env=env,
                timeout=timeout,
                stdin=stdin,
                on_stdout=on_stdout,
                on_stderr=on_stderr,
                pass_fds=pass_fds,
                output_limit=None,
            )
        with short_name_for(self.folders.temporary) as temporary:
            return await run_confined(
                policy_for(self.grant, self.folders),
                argv,
                home=self.home,
                cwd=cwd,
                env=env | {"TMPDIR": str(temporary)},
                timeout=timeout,
                stdin=stdin,
                on_stdout=on_stdout,
                on_stderr=on_stderr,
                pass_fds=pass_fds,
                on_denial=on_denial,
            )

    def _words(self, entrypoint: str) -> list[str]:
        # Split first: the folder's path may hold spaces.
        own = str(self.folders.plugin)
        program, *rest = (word.replace(HOME_PLACEHOLDER, own) for word in shlex.split(entrypoint))
        if program not in OWN_PYTHON:
            return [self.grant.tools.executables.get(program, program), *rest]
        # With no script, Python imports from the current folder, where a project could plant code.
        return [str(self.folders.python), *([] if _names_a_script(rest) else ["-P"]), *rest]


def _names_a_script(python_arguments: Sequence[str]) -> bool:
    words = iter(python_arguments)
    for word in words:
        if not word.startswith("-"):
            return True
        if re.match(r"-[^-WX]*[cm]|-$", word):
            return False
        if re.fullmatch(r"-[^-WX]*[WX]", word):
            next(words, None)  # The option's value.
    return False
