"""However the user has installed a Python project, a check runs the work."""

import shutil

import pytest

from support.command import BIN
from support.developer import activate, shell
from support.small_projects import (
    IGNORED,
    INSTALL,
    RAISE_PRICE,
    python_project,
    python_work,
    run,
    set_up,
    wheel,
)
from support.toolchains import INSTALLED

pytestmark = pytest.mark.tools


@pytest.mark.parametrize(
    ("backend", "package", "arguments", "trace"),
    [
        ("setuptools", "src/shop", "-e .", "__editable__.shop-1.0.pth"),
        ("setuptools", "shop", "-e .", "__editable___shop_1_0_finder.py"),
        ("setuptools", "src/shop", "-e . -C editable_mode=strict", "../../../../build/__edit*"),
        ("hatchling", "src/shop", "-e .", "_*shop.pth"),
        ("flit_core", "shop", "-e .", "shop.pth"),
        ("setuptools", "src/shop", ".", "shop/tax.py"),
    ],
    ids=["pth", "finder", "strict", "hatchling", "flit", "not editable"],
)
def test_a_console_script_runs_the_work_however_the_project_is_installed(
    bench, backend, package, arguments, trace
):
    set_up(bench, python_project(backend, package), f"{INSTALL} {arguments}")
    shell(bench.ooo, f"ls -d .venv/lib/*/site-packages/{trace}")
    activate(bench.ooo, bench.project / ".venv")

    run(bench, "shop | grep -x 2", **python_work(package))


def test_setup_py_develop_in_a_venv_that_sees_the_systems_packages(bench):
    scripts = {"console_scripts": ["shop = shop.cli:main"]}
    files = python_project("setuptools") | {
        "setup.py": f"import setuptools\nsetuptools.setup(name='shop', entry_points={scripts})\n",
        ".gitignore": f"{IGNORED}/mine\n",
    }
    del files["pyproject.toml"]
    setup = f"""python -m venv --system-site-packages --without-pip mine
        {BIN}/uv pip install --python mine 'setuptools<64'; mine/bin/python setup.py develop"""
    set_up(bench, files, setup)

    run(bench, "mine/bin/shop | grep -x 2", **python_work())


def test_a_script_that_the_installer_has_copied_follows_its_source(bench):
    files = python_project("setuptools", more='[tool.setuptools]\nscript-files = ["bin/price"]\n')
    set_up(bench, files | {"bin/price": "#!/usr/bin/env python\nprint(1)\n"}, f"{INSTALL} -e .")

    run(bench, ".venv/bin/price | grep -x 2", "sed -i s/1/2/ bin/price")


def test_an_editable_install_in_the_user_site(bench):
    pip = f"{INSTALLED}/.venv/bin/pip --python {bench.ooo.tools}/python"
    set_up(bench, python_project("flit_core"), f"{pip} install --user --break-system-packages -e .")
    bench.ooo.env["PATH"] += f":{bench.ooo.user_home}/.local/bin"

    run(bench, "shop | grep -x 2", **python_work())


def test_an_active_conda_environment(bench):
    create = (
        "micromamba create --quiet --yes --prefix ~/conda --channel conda-forge python=3.12 pip"
    )
    files = python_project("flit_core")
    set_up(bench, files, f"{create}; ~/conda/bin/pip install -e . six", "micromamba")
    conda = bench.ooo.user_home / "conda"
    bench.ooo.env |= {"CONDA_PREFIX": str(conda), "PATH": f"{conda}/bin:{bench.ooo.env['PATH']}"}
    work = python_work()
    check = "shop | grep -x 2 && python -c 'import six' && python -V | grep -F 3.12"

    environment = run(bench, check, f"pip install mdurl; {work['good']}", work["broken"])

    assert environment["ran"] == []

    # Once it is not active, it is just a place where the Python that the project asks for is.
    del bench.ooo.env["CONDA_PREFIX"]
    bench.ooo.env["PATH"] = bench.ooo.env["PATH"].partition(":")[2] + f":{conda}/bin"
    bench.write({".python-version": "3.12\n"})

    run(bench, "python -V | grep -F 3.12 && test -e more", "touch more")


def test_a_uv_workspace_member_sees_the_work_in_another(bench):
    root = (
        '[project]\nname = "mall"\nversion = "1"\nrequires-python = ">=3.11"\n'
        'dependencies = ["shop"]\n[tool.uv]\nworkspace.members = ["shop"]\n'
        "sources.shop.workspace = true\n"
    )
    member = {f"shop/{name}": text for name, text in python_project("flit_core").items()}
    set_up(bench, member | {"pyproject.toml": root}, "uv sync", "uv")

    assert run(bench, "uv run shop | grep -x 2", **python_work("shop/src/shop"))["ran"] == []


def test_uv_run_installs_nothing_for_a_project_in_a_subfolder(bench):
    files = {f"backend/{name}": text for name, text in python_project("flit_core").items()}
    set_up(bench, files, "(cd backend; uv sync)", "uv")
    bench.ooo.env["UV_OFFLINE"] = "1"

    run(bench, "cd backend && uv run shop | grep -x 2", f"cd backend; {RAISE_PRICE}")


def test_the_users_own_versions_stay_when_a_dependency_is_added(bench):
    """Neither of these is in a registry, so a second install of the first would fail."""
    wheels = bench.ooo.root / "wheels"
    files = {"requirements.txt": "byhand\n", "shop.py": ""}
    set_up(bench, files, f"{INSTALL} {wheel(wheels, 'byhand')}")
    shutil.rmtree(wheels)
    new = wheel(wheels, "added")

    run(bench, ".venv/bin/python -c 'import added, byhand'", f"echo {new} >> requirements.txt")


def test_a_dependency_that_the_work_drops_is_gone(bench):
    files = {"requirements.txt": "byhand\n", "shop.py": "import byhand\n"}
    set_up(bench, files, f"{INSTALL} {wheel(bench.ooo.root / 'wheels', 'byhand')}")

    run(
        bench,
        ".venv/bin/python shop.py && ! grep byhand requirements.txt",
        good=": > requirements.txt; : > shop.py",
        broken=": > requirements.txt",
    )


@pytest.mark.parametrize(
    "setup", [f"{INSTALL} -r backend/requirements.txt", ""], ids=["venv", "none"]
)
def test_requirements_in_a_subfolder(bench, setup):
    wheels = bench.ooo.root / "wheels"
    wheel(wheels, "old"), wheel(wheels, "added")
    set_up(bench, {"backend/requirements.txt": f"--no-index\n-f {wheels}\nold\n"}, setup)

    run(bench, "python -c 'import old, added'", "echo added >> backend/requirements.txt")


def test_a_project_with_only_a_setup_py_and_no_environment(bench):
    setup = 'from setuptools import setup\nsetup(name="shop", install_requires=["first"])\n'
    set_up(bench, {"setup.py": setup, "src/shop/__init__.py": "PRICE = 1\n"}, "")

    run(bench, "python -c 'import first, shop; assert shop.PRICE == 2'", RAISE_PRICE)


def test_uv_run_installs_an_extra_that_it_is_asked_for(bench):
    extra = '[project.optional-dependencies]\nsorting = ["first"]\n'
    set_up(bench, python_project("flit_core", more=extra), "uv sync", "uv")
    check = "uv run --extra sorting python -c 'import first, shop; assert shop.PRICE == 2'"

    run(bench, check, RAISE_PRICE)


def test_a_flit_symlink_install_in_a_folder_with_a_space(bench):
    bench.ooo.project = bench.project.rename(bench.project.with_name("my shop"))
    setup = f"{INSTALL} flit pip; FLIT_ROOT_INSTALL=1 .venv/bin/flit install --symlink"
    set_up(bench, python_project("flit_core"), setup)
    shell(bench.ooo, "test -L .venv/lib/*/site-packages/shop")

    run(bench, ". .venv/bin/activate && shop | grep -x 2", **python_work())


def test_an_upgrade_by_poetry_leaves_the_users_environment_alone_without_a_sandbox(bench):
    """Poetry records whole paths, and writes a program over whatever has its name."""
    files = python_project("poetry-core", dependencies=["ninja==1.11.1.3"])
    set_up(bench, files, "poetry install", "poetry")
    bench.ooo.env["OUROBOROS_CONFINE"] = "false"
    check = "poetry run python -c 'import ninja; print(ninja.__version__)' | grep -x 1.11.1.4"

    environment = run(bench, check, "sed -i s/1.11.1.3/1.11.1.4/ pyproject.toml")

    assert environment["sandbox"] is None


def test_a_makefile_finds_the_environment_up_to_date(bench):
    rules = (
        "test: .venv/.installed\n\t.venv/bin/python -c 'import byhand'; grep 2 price\n"
        f".venv/.installed: requirements.txt\n\t{INSTALL} -r $<\n\ttouch $@\n"
    )
    package = wheel(bench.ooo.root / "wheels", "byhand")
    set_up(bench, {"Makefile": rules, "requirements.txt": package}, "make .venv/.installed")
    shutil.rmtree(bench.ooo.root / "wheels")

    assert run(bench, "make test", "git diff-index --quiet HEAD; echo 2 > price")["ran"] == []
