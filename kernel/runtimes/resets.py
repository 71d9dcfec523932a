"""When a provider's limit ends: read from a header or a message, and put in words.

Times are seconds since the epoch.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

# A later time is taken for a mistake, and could not be shown as a date.
FURTHEST_SECONDS = 400 * 86_400

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?)"
# OpenAI's "try again in 1m2.5s", Google's "retry in 20.5s", OpenCode's "reset in 2 hours 5 minutes"
_DURATION = re.compile(
    rf"(?:try again|retry|resets?) (?:in|after) ((?:{_AMOUNT}(?![a-z])[ ,]*)+)", re.IGNORECASE
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Codex's "try again at Jan 2nd, 2027 3:04 PM", Claude Code's "resets Jan 2, 3pm (Europe/Berlin)"
_CLOCK = re.compile(
    rf"(?:try again at|resets(?: at)?) (?:(?P<month>{'|'.join(_MONTHS)}) (?P<day>\d\d?)\w*,? "
    r"(?:(?P<year>\d{4}),? )?(?:at )?)?(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m"
    r"(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)


def reset_in_headers(headers: Mapping[str, str], now: float) -> float | None:
    """The names are in lower case. `Retry-After` holds seconds or a date."""
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return now + float(headers[name]) * unit
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp()
    return None


def reset_in_words(message: str, now: float) -> float | None:
    if duration := _DURATION.search(message):
        amounts = re.findall(_AMOUNT, duration[1].lower())
        return now + sum(
            float(n) * _UNITS[unit if unit == "ms" else unit[0]] for n, unit in amounts
        )
    # Earlier versions of Claude Code.
    if exact := re.search(r"limit reached\|(\d{10})\b", message):
        return float(exact[1])
    if clock := _CLOCK.search(message):
        with suppress(ValueError, LookupError, OSError, OverflowError):
            return _on_the_clock(clock, now)
    return None


def _on_the_clock(told: re.Match[str], now: float) -> float:
    """The end of the minute that is named, because the CLIs cut its seconds off."""
    today = datetime.fromtimestamp(now, ZoneInfo(told["zone"]) if told["zone"] else None)
    hour = int(told["hour"]) % 12 + (12 if told["half"].lower() == "p" else 0)
    time = today.replace(hour=hour, minute=int(told["minute"] or 0), second=0, microsecond=0)
    if told["month"]:
        month = _MONTHS.index(told["month"].lower()) + 1
        year = int(told["year"] or today.year + (month < today.month))
        time = time.replace(year=year, month=month, day=int(told["day"]))
    elif time < today - timedelta(hours=1):
        # One that has only just passed is a clock that is off, not tomorrow.
        time += timedelta(days=1)
    return time.timestamp() + 60


def describe_time(time: float, now: float) -> str:
    """As in `14:30 CET, in 2 h 5 min`, by the user's clock."""
    seconds = max(0, math.ceil(time - now))
    hours, minutes = divmod(round(seconds / 60), 60)
    span = f"{seconds} s" if seconds < 120 else f"{hours} h {minutes} min".removeprefix("0 h ")
    local = datetime.fromtimestamp(time).astimezone()
    day = "" if local.date() == datetime.fromtimestamp(now).date() else f" on {local:%Y-%m-%d}"
    return f"{local:%H:%M %Z}{day}, in {span}"
