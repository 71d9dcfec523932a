"""Keeps what is typed during the live view off the screen, and away from the shell."""

import os
import signal
import stat
import termios
from contextlib import suppress
from typing import Any

_TERMINAL = 2
# Ctrl-Z and Ctrl-\ hand the terminal to the shell with no clearing up of ours.
_LEAVING = (signal.SIGTSTP, signal.SIGQUIT)


class MutedKeyboard:
    def __init__(self) -> None:
        self._modes: list[Any] | None = None
        self._signals = [each for each in _LEAVING if signal.getsignal(each) == signal.SIG_DFL]
        for number in self._signals:
            signal.signal(number, self._leave)
        self._mute()

    def close(self) -> None:
        self._restore()
        for number in self._signals:
            signal.signal(number, signal.SIG_DFL)

    def _mute(self) -> None:
        with suppress(OSError, termios.error):
            # A pager at the end of a pipe sets the modes too, and would restore ours.
            if _is_in_foreground() and not stat.S_ISFIFO(os.fstat(1).st_mode):
                self._modes, muted = termios.tcgetattr(_TERMINAL), termios.tcgetattr(_TERMINAL)
                muted[3] &= ~(termios.ECHO | termios.ICANON)
                termios.tcsetattr(_TERMINAL, termios.TCSANOW, muted)

    def _restore(self) -> None:
        modes, self._modes = self._modes, None
        with suppress(OSError, termios.error):
            if _is_in_foreground():
                if modes:
                    termios.tcsetattr(_TERMINAL, termios.TCSANOW, modes)
                termios.tcflush(_TERMINAL, termios.TCIFLUSH)

    def _leave(self, number: int, _frame: object) -> None:
        self._restore()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, self._leave)
        self._mute()


def _is_in_foreground() -> bool:
    """In the background the keys are another program's, and to set a mode would stop us."""
    return os.tcgetpgrp(_TERMINAL) == os.getpgrp()
