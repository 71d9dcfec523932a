"""However a Node project is laid out and installed, a check runs the work."""

import pytest

from support.developer import shell
from support.small_projects import IGNORED, changed, node_project, run, set_up

pytestmark = pytest.mark.tools


PRICES = {
    "packages/prices/package.json": '{"name": "prices", "version": "1.0.0", "bin": "cli.js"}',
    "packages/prices/index.js": "require('./tax'); exports.price = 1\n",
    "packages/prices/tax.js": "\n",
    "packages/prices/cli.js": "#!/usr/bin/env node\nconsole.log(require('./index').price)\n",
}
RAISE_PRICES = "sed -i 's/= 1/= 2/' packages/prices/index.js"
PRICES_WORK = {
    "good": f"{RAISE_PRICES}; echo > packages/prices/tax.js",
    "broken": f"{RAISE_PRICES}; rm packages/prices/tax.js",
}
VERIFY_PRICES = {"verify": "prices | grep -x 2 && node -p 'require(\"prices\").price' | grep -x 2"}


@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn", "bun"])
def test_a_workspace_package_sees_the_work_in_another(bench, tool):
    wanted = "workspace:*" if tool in ("pnpm", "bun") else "1.0.0"
    shop = node_project(scripts=VERIFY_PRICES, dependencies={"prices": wanted, "is-number": "7"})
    files = PRICES | {
        "package.json": '{"private": true, "workspaces": ["packages/*"]}',
        "packages/shop/package.json": shop["package.json"],
    }
    if tool == "pnpm":
        files["pnpm-workspace.yaml"] = "packages:\n  - packages/*\n"
    set_up(bench, files, f"{tool} install", tool)

    assert run(bench, f"cd packages/shop && {tool} run verify", **PRICES_WORK)["ran"] == []


@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn"])
def test_a_file_dependency_follows_its_folder(bench, tool):
    """npm links the folder. pnpm and yarn put its files into node_modules."""
    shop = node_project(scripts=VERIFY_PRICES, dependencies={"prices": "file:packages/prices"})
    set_up(bench, PRICES | shop, f"{tool} install", tool)

    run(bench, f"{tool} run verify", **PRICES_WORK)


@pytest.mark.parametrize("linker", ["pnp", "node-modules"])
def test_yarn_4(bench, linker):
    files = node_project(dependencies={"is-number": "7.0.0"}) | {
        ".yarnrc.yml": f"nodeLinker: {linker}\n",
        ".gitignore": f"{IGNORED}.yarn\n.pnp.*\n",
        "yarn.lock": "",
    }
    (bench.ooo.tools / "yarn").symlink_to(bench.ooo.user_home / "yarn/node_modules/.bin/yarn")
    set_up(
        bench, files, "npm install --prefix ~/yarn @yarnpkg/cli-dist@4.19.0; yarn install", "npm"
    )
    assert (
        run(bench, "yarn verify", "echo 'exports.price = 2' > index.js; yarn verify")["ran"] == []
    )
    bench.git("commit", "-qam", "Raise the price")

    run(
        bench, """yarn node -e 'require("left-pad")'""", "yarn add left-pad; git checkout yarn.lock"
    )

    assert changed(bench) == {"package.json", "yarn.lock"}
    shell(bench.ooo, "yarn install --immutable; git clean -qfdX")

    assert run(bench, "yarn verify && test -e more", "yarn verify; touch more")["ran"]


def test_a_package_in_a_subfolder_gets_a_new_dependency(bench):
    shop = node_project(dependencies={"is-number": "7.0.0"})
    files = {f"apps/web/{name}": text for name, text in shop.items()}
    set_up(bench, files, "(cd apps/web; npm install)", "npm")
    check = """cd apps/web && node -e 'require("is-number"); require("left-pad")'"""

    run(bench, check, "cd apps/web; npm pkg set dependencies.left-pad=1.3.0")

    assert changed(bench) == {"apps/web/package.json", "apps/web/package-lock.json"}
