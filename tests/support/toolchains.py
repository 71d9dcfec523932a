"""The package managers and compilers that `make toolchains` and `.ci/run` install."""

import shutil
import subprocess
from pathlib import Path

from support.command import BIN, registry_settings

INSTALLED = Path(__file__).parents[1] / "toolchains"
_FOLDERS = (INSTALLED / "node_modules/.bin", INSTALLED / ".venv/bin")
_NEEDS = {"npm": ["node"], "pnpm": ["node"], "yarn": ["node"], "cargo": ["rustc", "rustdoc"]}


def put_on_path(ooo, *names):
    """Give the scratch user these tools, and the settings that reach their registries."""
    ooo.env |= registry_settings()
    for name in names:
        put_on_path(ooo, *_NEEDS.get(name, []))
        if not (ooo.tools / name).exists():
            (ooo.tools / name).symlink_to(_executable(name))


def _executable(name):
    if name == "uv":
        return BIN / name
    if name in ("poetry", "pnpm", "yarn", "bun"):
        found = [folder / name for folder in _FOLDERS if (folder / name).exists()]
        assert found, "run `make toolchains`"
        return found[0]
    found = shutil.which(name)
    assert found, f"install {name}"
    if Path(found).with_name("rustup").exists() and name in ("cargo", "rustc", "rustdoc"):
        # rustup's proxies look for their toolchain under HOME, which is a scratch folder.
        return subprocess.check_output(["rustup", "which", name], text=True).strip()
    return found
