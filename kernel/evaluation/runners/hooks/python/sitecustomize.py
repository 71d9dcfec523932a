"""Every Python that a check starts imports this, so any version must be able to read it."""

import os
import sys

if sys.version_info >= (3, 8):  # noqa: UP036
    __import__("ooo_test_hooks")

# The program sees the path that it would have had, and gets the sitecustomize that this one hid.
_folder = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != _folder]
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
    sys.modules["sitecustomize"] = _this
