"""Expected errors, and the exit codes that every command shares."""

EXIT_OK = 0
EXIT_NOT_PASSED = 1
EXIT_BAD_INPUT = 2
EXIT_PAUSED = 3

# A run looks for this in the output of its checks.
WITHIN_A_RUN = "A plugin cannot be called from within a run."


class OuroborosError(Exception):
    """Something the user can act on. `message` says what and where, `hint` what to do next."""

    exit_code = EXIT_NOT_PASSED

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class BadInput(OuroborosError):
    """An argument, setting or file that cannot be used as it is."""

    exit_code = EXIT_BAD_INPUT


class Refused(OuroborosError):
    """A well-formed request that may not be carried out."""


class NotConfirmed(Refused):
    """The user has not agreed to `question`. A door that can still reach the user may ask it."""

    def __init__(self, message: str, hint: str = "", question: str = "") -> None:
        super().__init__(message, hint)
        self.question = question


def explained(error: BaseException) -> OuroborosError:
    """Any error, as one that can be shown without a traceback."""
    if isinstance(error, OuroborosError):
        return error
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return OuroborosError(f"{place}{error.strerror or error}.")
    if isinstance(error, MemoryError):
        return OuroborosError("There is not enough memory.", "`ooo --debug ...` shows for what.")
    return OuroborosError(
        f"Internal error: {type(error).__name__}: {error}",
        "This is a fault in Ouroboros. `ooo --debug ...` shows the traceback to report.",
    )
