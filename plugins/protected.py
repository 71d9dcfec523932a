"""The paths that a grant of the workspace leaves out, as far as their names tell. No I/O.

Each rule here is about one name, wherever it stands. So a folder cannot be built under a harmless
name and then be renamed into a protected place.
"""

import functools
import posixpath
import re

from ..kernel.redaction.secret_files import has_secret_name

_OBEYED = {
    "Ouroboros": ".ouroboros .worktreeinclude",
    "version control": ".git git~1 .gitmodules .gitattributes .gitconfig .lfsconfig .hg .svn .jj",
    "hook managers": """
        .husky .huskyrc* .githooks .git-hooks .hooks .pre-commit-config.y*ml prek.toml
        lefthook*.y*ml lefthook*.toml lefthook*.json .lefthook* .overcommit.yml .git_hooks
        .simple-git-hooks* .lintstagedrc* lint-staged.config.*
    """,
    "agents": """
        .mcp.json mcp.json .claude .claude.json .claude-plugin claude.md claude.local.md .agent
        .agents agent.md agents.md agents.override.md .codex .gemini gemini.md .qwen qwen.md
        .opencode opencode.json opencode.jsonc .copilot .kiro .hermes .hermes.md hermes.md .cursor
        .cursorrules .windsurf .windsurfrules .cline .clinerules .roo .roomodes .roorules* .kilocode
        .continue .amazonq .junie .augment .trae .goose .goosehints .crush.json crush.json .rules
        .aider.conf.y*ml .aider.model.*
    """,
    "editors": """
        .vscode *.code-workspace .idea .run .fleet .zed .vs .helix .devcontainer .devcontainer.json
        *.sublime-project .dir-locals*.el .exrc .vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua
    """,
    "shells, and what they load on entering a folder": """
        .envrc .direnv .autoenv* .mise mise.toml mise.*.toml .mise*.toml .rtx.toml .tool-versions
        .config .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .gdbinit .lldbinit .pdbrc
        .rprofile
    """,
    "CI": """
        .github .gitlab .gitlab-ci.y*ml .gitea .forgejo .circleci .buildkite .woodpecker* .drone.yml
        .travis.yml .cirrus.yml .teamcity .semaphore .tekton jenkinsfile azure-pipelines*.y*ml
        bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.y*ml buildspec.y*ml
        .gitpod.yml
    """,
    "package managers, and installed code that no diff shows": """
        .npmrc .yarnrc .yarnrc.yml .yarn .pnpmfile.*js .pnp.*js bunfig.toml .cargo .mvn .bundle
        .docker node_modules .venv site-packages pyvenv.cfg .tox .nox
    """,
}
OBEYED_NAMES = tuple(name for names in _OBEYED.values() for name in names.split())
"""Of what other programs execute or obey. In lower case, with `*` for any text."""
# With this file, git takes any folder for a repository, and obeys the `config` beside it.
GIT_MARKER = "HEAD"


def is_obeyed(path: str) -> bool:
    """`path` starts in the workspace."""
    return any(map(_is_obeyed_name, path.split("/")))


def is_protected(path: str, *, writing: bool) -> bool:
    path = posixpath.normpath(path)
    return has_secret_name(path) or (writing and is_obeyed(path))


@functools.lru_cache(maxsize=4096)
def _is_obeyed_name(name: str) -> bool:
    # Some file systems ignore case, and those of Windows also a final dot or space.
    return name == GIT_MARKER or bool(_obeyed().fullmatch(name.casefold().rstrip(". ")))


@functools.cache
def _obeyed() -> re.Pattern[str]:
    return re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in OBEYED_NAMES), re.S)
