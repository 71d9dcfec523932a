"""Patches a test runner once it is imported. Until then it loads nothing.

This package runs in the project's Python, 3.8 or later, and uses only the standard library.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # Importing `typing` would slow down the start of every Python.
if TYPE_CHECKING:
    from typing import Any

_HOOK_OF = {
    "_pytest.config": "for_pytest",
    "unittest": "for_unittest",
    "django.core.management": "for_django",
    "doctest": "for_doctest",
}


def _hook(name: str) -> Any:
    return __import__(f"{__name__}.{_HOOK_OF[name]}", fromlist=["patch"])


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _HOOK_OF:
            return None
        finders: list[Any] = sys.meta_path
        later = (each for each in finders[finders.index(self) + 1 :] if hasattr(each, "find_spec"))
        specs = (each.find_spec(name, path, target) for each in later)
        spec = next((each for each in specs if each is not None), None)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, name)
        return spec


class _Loader:
    def __init__(self, loader: Any, name: str) -> None:
        self._loader = loader
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        try:  # noqa: SIM105
            _hook(self._name).patch(module)
        except AttributeError:
            pass  # It is a module of the project's own, which only has a runner's name.

    def get_code(self, name: str) -> Any:
        """`python -m` asks for this, and never calls `exec_module`."""
        source = self._loader.get_source(name) if name == "doctest" else None
        if source is None or "class DocTestRunner" not in source:
            return self._loader.get_code(name)
        return _hook(name).patched_program(source, self._loader.get_filename(name))


sys.meta_path.insert(0, _Finder())
