"""What the user has built is built again from the work, with the real compilers."""

import functools
import hashlib
import http.server
import io
import json
import shutil
import tarfile
import threading
import zipfile

import pytest

from support.small_projects import (
    IGNORED,
    INSTALL,
    RAISE_PRICE,
    changed,
    node_project,
    python_project,
    run,
    set_up,
)

pytestmark = pytest.mark.tools


EXTENSION = """\
#include <Python.h>

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast"};

PyMODINIT_FUNC PyInit_fast(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "PRICE", 1);
    return module;
}
"""


SETUPTOOLS_EXTENSION = (
    '[tool.setuptools]\next-modules = [{ name = "shop.fast", sources = ["fast.c"] }]\n'
)
MESON = """\
project('shop', 'c')
python = import('python').find_installation(pure: false)
python.install_sources('src/shop/__init__.py', subdir: 'shop')
python.extension_module('fast', 'fast.c', subdir: 'shop', install: true)
"""


def set_up_extension(bench):
    files = python_project("setuptools", more=SETUPTOOLS_EXTENSION) | {"fast.c": EXTENSION}
    set_up(bench, files, f"{INSTALL} -e .")


def test_an_extension_follows_its_source(bench):
    set_up_extension(bench)
    check = ".venv/bin/python -c 'import shop.fast; assert shop.fast.PRICE == 2'"

    assert run(bench, check, """sed -i 's/"PRICE", 1/"PRICE", 2/' fast.c""")["ran"]


def test_an_extension_that_no_longer_compiles_fails(bench):
    set_up_extension(bench)
    check = ".venv/bin/python -c 'import shop.fast; assert shop.PRICE == 2'"

    run(
        bench,
        check,
        good=f"{RAISE_PRICE}; sed -i /#error/d fast.c",
        broken=f"{RAISE_PRICE}; echo '#error unfinished' >> fast.c",
    )

    assert "unfinished" in bench.prompt("1", 2)


def test_an_optional_extension_that_no_longer_compiles_fails_too(bench):
    """Its build exits with 0, and the project's tests would skip it."""
    setup = """from setuptools import Extension, setup
fast = Extension("shop.fast", ["fast.c"], optional=True)
setup(name="shop", package_dir={"": "src"}, ext_modules=[fast])"""
    files = {"setup.py": setup, "fast.c": EXTENSION, "src/shop/__init__.py": "PRICE = 1\n"}
    set_up(bench, files, f"{INSTALL} setuptools -e .")

    run(
        bench,
        ".venv/bin/python -c 'import shop; assert shop.PRICE == 2'",
        good=f"{RAISE_PRICE}; sed -i /#error/d fast.c",
        broken=f"{RAISE_PRICE}; echo '#error unfinished' >> fast.c",
    )

    assert "unfinished" in bench.prompt("1", 2)


@pytest.mark.parametrize("how", ["plain install", "uv sync", "meson"])
def test_an_extension_follows_its_source_however_it_was_built(bench, how):
    files = python_project("setuptools", more=SETUPTOOLS_EXTENSION) | {"fast.c": EXTENSION}
    setup = {"plain install": f"{INSTALL} .", "uv sync": "uv sync"}.get(how)
    if how == "meson":
        files = python_project("meson-python") | {"fast.c": EXTENSION, "meson.build": MESON}
        setup = f"{INSTALL} meson-python ninja; . .venv/bin/activate\n"
        setup += "uv pip install --no-build-isolation -e ."
    set_up(bench, files, setup, "uv")
    check = ".venv/bin/python -c 'import shop.fast; assert shop.fast.PRICE == 2'"

    run(bench, check, """sed -i 's/"PRICE", 1/"PRICE", 2/' fast.c""")


def test_a_typescript_workspace_is_built_in_order(bench):
    def package(name, source, **manifest):
        manifest |= {"name": name, "version": "1.0.0", "scripts": {"build": "tsc"}}
        options = {"outDir": "dist", "rootDir": "src", "declaration": True, "module": "commonjs"}
        return {
            f"packages/{name}/package.json": json.dumps(manifest | {"main": "dist/index.js"}),
            f"packages/{name}/tsconfig.json": json.dumps({"compilerOptions": options}),
            f"packages/{name}/src/index.ts": source,
        }

    root = {"workspaces": ["packages/*"], "devDependencies": {"typescript": "5.6.3"}}
    program = "#!/usr/bin/env node\nimport { price } from 'prices'\nconsole.log(price)\n"
    files = {"package.json": json.dumps(root)}
    files |= package("prices", "export const price: number = 1\n")
    files |= package("cli", program, bin={"shop": "dist/index.js"}, dependencies={"prices": "*"})
    set_up(bench, files, "npm install; npm run build -w prices -w cli; npm rebuild", "npm")
    source = "packages/prices/src/index.ts"

    run(
        bench,
        "npx --no-install shop | grep -x 2",
        good=f"echo 'export const price: number = 2' > {source}",
        broken=f"echo 'export const price: string = 2' > {source}",
    )

    assert "TS2322" in bench.prompt("1", 2)

    add_package = """cd packages; mkdir tax; cp -r prices/src prices/*.json tax
        sed -i s/prices/tax/ tax/package.json cli/package.json cli/src/index.ts
        sed -i s/2/3/ tax/src/index.ts"""

    run(bench, "npx --no-install shop | grep -x 3", add_package)


def test_a_generated_module_is_there_for_the_build(bench):
    files = node_project(scripts={"build": "cp -r src lib"}) | {
        ".gitignore": f"{IGNORED}lib\ngenerated.js\n",
        "src/generated.js": "exports.tax = 0\n",
        "src/index.js": "exports.price = 1 + require('./generated').tax\n",
    }
    set_up(bench, files, "npm run build", "npm")

    run(bench, """node -p 'require("./lib").price' | grep -x 2""", "sed -i s/1/2/ src/index.js")


def test_a_build_that_fails_before_the_work_stops_no_check_and_shows_its_cause(bench):
    files = node_project(scripts={"build": "echo 'error: no compiler'; exit 1"})
    set_up(bench, files | {"dist/index.js": ""}, "", "npm")

    environment = run(bench, "test -e more && test ! -e dist/index.js", "touch more")

    assert "error: no compiler" in environment["ran"][-1]


MAKEFILES = {
    "in place": ("shop", "shop: shop.c\n\t$(CC) -o $@ shop.c\n"),
    "by variables": (
        "build/shop",
        "OUT := build\nall: folders $(OUT)/shop\nfolders:\n\tmkdir -p $(OUT)\n"
        "$(OUT)/%.o: %.c\n\t$(CC) -c -o $@ $<\n$(OUT)/shop: $(OUT)/shop.o\n\t$(CC) -o $@ $^\n",
    ),
    "phony": ("bin/shop", "build:\n\tmkdir -p bin; $(CC) -o bin/shop shop.c\n.PHONY: build\n"),
}


@pytest.mark.parametrize("kind", MAKEFILES)
def test_a_makefiles_output_follows_its_source(bench, kind):
    program, rules = MAKEFILES[kind]
    files = {
        ".gitignore": "/shop\nbin\nbuild\n",
        "Makefile": rules,
        "shop.c": '#include <stdio.h>\nint main(void) { puts("1"); }\n',
    }
    set_up(bench, files, "make")

    run(
        bench,
        f"./{program} | grep -x 2",
        good="sed -i '/#error/d; s/1/2/' shop.c",
        broken="sed -i s/1/2/ shop.c; make; echo '#error unfinished' >> shop.c",
    )


def spoil(pattern):
    """An agent's edit of a cached dependency, which may be refused but must not reach the user."""
    return f'for file in {pattern}; do echo "// edited" >> "$file" || true; done'


def publish_go_module(proxy, name):
    versions, module = proxy / f"example.test/{name}/@v", f"module example.test/{name}\n"
    versions.mkdir(parents=True)
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "v1.0.0.mod").write_text(module)
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr(f"example.test/{name}@v1.0.0/go.mod", module)
        archive.writestr(f"example.test/{name}@v1.0.0/{name}.go", f"package {name}\nconst Rate = 0")


def test_go_has_the_users_cached_modules_and_fetches_a_new_one(bench, tmp_path):
    publish_go_module(tmp_path / "proxy", "tax")
    files = {
        "go.mod": "module shop\n\ngo 1.19\n\nrequire example.test/tax v1.0.0\n",
        "shop.go": 'package shop\n\nimport "example.test/tax"\n\nconst Price = 1 + tax.Rate\n',
        "shop_test.go": 'package shop\n\nimport "testing"\n\n'
        "func TestPrice(t *testing.T) {\n\tif Price != 2 {\n\t\tt.Fail()\n\t}\n}\n",
    }
    setup = f"go env -w GOPROXY=file://{tmp_path}/proxy GOSUMDB=off; go mod tidy"
    set_up(bench, files, f"{setup}; go build ./...", "go")
    shutil.rmtree(tmp_path / "proxy")
    raised = "sed -i 's/= 1/= 2/' shop.go"

    run(
        bench,
        "go test ./...",
        good=f"{raised}; rm -f bad.go; go test ./...",
        broken=f"{raised}; echo unfinished > bad.go; {spoil('~/go/pkg/mod/*/tax@*/tax.go')}",
    )

    publish_go_module(tmp_path / "proxy", "tip")
    declare = "echo 'require example.test/tip v1.0.0' >> go.mod"
    use = """echo 'package shop; import _ "example.test/tip"' > tip.go"""

    run(bench, "go build tip.go", f"{declare}; {use}")

    assert "example.test/tip" in (bench.project / "go.sum").read_text()


def test_cargo_finds_a_crate_that_is_only_in_the_users_cache(bench, tmp_path):
    crate = tmp_path / "tax"
    (crate / "src").mkdir(parents=True)
    (crate / "Cargo.toml").write_text('[package]\nname = "tax"\nversion = "1.0.0"\n')
    (crate / "src/lib.rs").write_text("pub const RATE: u8 = 0;\n")
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n\n'
        f'[dependencies]\ntax = {{ git = "file://{crate}" }}\n',
        "src/main.rs": 'fn main() {\n    println!("{}", 1 + tax::RATE);\n}\n',
    }
    publish = f"(cd {crate}; git init -q; git add -A; git commit -qm Start)"
    set_up(bench, files, f"{publish}; cargo build", "cargo")
    shutil.rmtree(crate)
    raised = "sed -i 's/1 +/2 +/' src/main.rs"
    cached = "~/.cargo/git/checkouts/*/*/src/lib.rs"

    run(
        bench,
        "cargo run --quiet | grep -x 2",
        good=f"{raised}; sed -i /unfinished/d src/main.rs; cargo build",
        broken=f"{raised}; cargo build; echo unfinished >> src/main.rs; {spoil(cached)}",
    )


@pytest.fixture
def crates(tmp_path):
    """The folder that a registry on loopback serves. Cargo is told to use no other."""
    folder = tmp_path / "crates"
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        (folder / "3/t").mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps({"dl": f"{address}/{{crate}}.crate"}))
        (tmp_path / "home/.cargo").mkdir(parents=True)
        (tmp_path / "home/.cargo/config.toml").write_text(
            f'[source]\ncrates-io.replace-with = "own"\nown.registry = "sparse+{address}/"\n'
        )
        threading.Thread(target=server.serve_forever).start()
        yield folder
        server.shutdown()


def publish_crate(crates, name):
    files = {"Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n', "src/lib.rs": ""}
    crate = crates / f"{name}.crate"
    with tarfile.open(crate, "w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{name}-1.0.0/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    digest = hashlib.sha256(crate.read_bytes()).hexdigest()
    release = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": digest}
    (crates / "3/t" / name).write_text(json.dumps(release))
    return crate


def test_cargo_has_the_users_cached_crates_and_fetches_a_new_one(bench, crates):
    manifest = '[package]\nname = "shop"\nedition = "2021"\n[dependencies]\ntax = "1"\n'
    cached = publish_crate(crates, "tax")
    set_up(bench, {"Cargo.toml": manifest, "src/lib.rs": "use tax;\n"}, "cargo check", "cargo")
    cached.unlink()
    publish_crate(crates, "tip")
    work = """echo 'tip = "1"' >> Cargo.toml; echo 'use tip;' >> src/lib.rs"""

    run(bench, "cargo check --locked && grep tip src/lib.rs", work)

    assert changed(bench) == {"Cargo.toml", "Cargo.lock", "src/lib.rs"}


def test_a_program_in_cargos_target_follows_its_source(bench):
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/main.rs": 'fn main() {\n    println!("1");\n}\n',
    }
    set_up(bench, files, "cargo build", "cargo")
    raised = "sed -i s/1/2/ src/main.rs; sed -i s/1.0.0/1.1.0/ Cargo.toml"

    run(
        bench,
        "target/debug/shop | grep -x 2",
        good=f"{raised}; sed -i /unfinished/d src/main.rs; git checkout Cargo.lock",
        broken=f"{raised}; cargo build; echo unfinished >> src/main.rs",
    )

    assert "1.1.0" in (bench.project / "Cargo.lock").read_text()


CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(shop C)
option(WITH_APP "" OFF)
if(WITH_APP)
  add_executable(app app.c)
endif()
"""


def test_a_cmake_build_follows_its_sources_with_the_users_options(bench):
    files = {"CMakeLists.txt": CMAKE, "app.c": "int main() { return 1; }", ".gitignore": "build"}
    set_up(bench, files, "cmake -S . -B build -DWITH_APP=ON && cmake --build build")
    bench.seed({"description": "It succeeds", "verify_command": "build/app"})
    bench.agent("sed -i s/1/0/ app.c")

    assert bench.run("--retries", 0)["environment"]["ran"] == ["cmake --build build/"]
