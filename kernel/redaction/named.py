"""Finds the values that stand under a secret's name, in settings, commands, logs and code.

Time is linear: a name is bounded, and the search goes on from the end of each value it has read.
"""

import re
import string
from collections.abc import Iterator

from .findings import Certainty, Span
from .names import NAME_KEYWORDS, PASSWORD_ENDINGS, Strength, strength_of
from .values import Form, certainty_of, is_stand_in, looks_like_password, looks_random

_LONGEST_NAME = 80
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_NAME_ENDING = rf"(?:{'|'.join(NAME_KEYWORDS).replace('=', '(?==)')})[\w.-]{{0,{_LONGEST_NAME}}}+"
_SECRET_IN_QUERY = {"key", "sig", "signature", "code", "x-amz-signature"}

_JOINT = r"""(?x)
    (?P<pair> ["']?,?\s{1,80}+(?:[+-][ ]{1,80}+)?["']?[Vv]alue["']?[ ]?[:=][ ]?+ )
  | (?P<field> \\*+["']\]?[ \t]*+(?:=>|:(?!:)\s{0,80}+|={1,3})[ \t]*+ )
  | (?P<fallback> (?:["'][\])])?[ ](?:\|\||\?\?|or)[ ](?=["']) )
  | (?P<call> \((?=["']) )
  | (?P<cell> [ ]{1,80}+[|│][ ]{1,80}+ )
  | (?P<block> :(?:[ ][|>]-?)?[ ]?\r?\n[+-]?[ ]{1,80}+(?=[^\s:]{1,4000}+(?:[\r\n]|\Z)) )
  | (?P<argument> ["'],[ ]?(?=["']) )
  | (?P<tight> =(?![=>]) )
  | (?P<spaced> (?:\[\d{0,4}\]|:[ ][\w\[\]|.& ]{1,40}?(?=[ ]=))?[ \t]*+(?:[:?]=|=>|={1,3})[ \t]*+ )
  | (?P<colon> :(?!:)[ \t]*+ )
  | (?P<element> >(?=[^<>\s]{1,200}+</) )
  | (?P<space> [ \t]++(?:is[ ])?(?!--) )
"""
# Prose and code have these too, so there the value must speak for itself.
_LOOSE_JOINTS = ("space", "argument", "call", "cell", "block", "wrapped")
# Before a value's own quote: a bracket, or the first two of three quotes.
_WRAPPING = r"""[(\[]\s{0,80}+(?:[+-][ ]{1,80}+)?(?=[bru]?["'])|""(?=")|''(?=')|`"""
_NEXT_IN_LIST = r"""["'],\s{0,80}+["']([^\s"']++)(?=["'])"""
# A quoted value ends on its line. With no closing quote, the text must have been cut there.
_QUOTED = (
    r"""[bru]?"((?:[^"\\\n]++|\\.)*+)(?:"|\\?\Z)|[bru]?'((?:[^'\\\n]++|\\.)*+)(?:'|\\?\Z)"""
    r"""|\\"((?:[^\\\n]++|\\\\\\"|\\\\|\\(?!["n]))*+)(?:\\"|\Z)"""
)
_SCHEME = r"(?i:bearer|basic|token|negotiate|ntlm|apikey|bot) ++"
# It ends at a quote, and at a line break as JSON spells one.
_WORD = rf"""(?:{_SCHEME})?(?:[^\s"'`\\]++|\\(?![nrt"']))++"""
_QUERY_VALUE = r"""[^\s&#"'`<>\\]++"""
_HEADER_OF_PARTS = r"""(?:(?:Digest|OAuth) \w++=|AWS4-|[\w.-]++=(?![\s=]))[^\r\n]*+"""
_BRACKET_OR_STRING = rf"{_QUOTED}|[\[\]{{}}]"


def named_values(text: str, lower: str, least: Certainty) -> Iterator[Span]:
    if not any(keyword in lower for keyword in NAME_KEYWORDS):
        return
    endings, position = re.compile(_NAME_ENDING), 0
    while ending := endings.search(lower, position):
        before = text[max(position, ending.start() - _LONGEST_NAME) : ending.start()]
        start = ending.start() - len(before) + len(before.rstrip(_NAME_CHARACTERS))
        position = ending.end()
        if found := _value_after(text, start, position):
            span, certainty = found
            if certainty >= least:
                yield span
            # What is left to be read may hold a name of its own, as in `auth="token=..."`.
            if certainty >= least or span[1] - span[0] > 4096:
                position = span[1]


def _value_after(text: str, start: int, end: int) -> tuple[Span, Certainty] | None:
    name, opener = text[start:end], text[start - 1 : start]
    if opener == "\\" and name[0] in "nrt":
        name = name[1:]
    in_query = opener in ("?", "&", "#") and text[end : end + 1] == "="
    if in_query and name.lower() in _SECRET_IN_QUERY:
        name = "token"
    if not strength_of(name) or not (joint := re.compile(_JOINT).match(text, end)):
        return None
    kind, at = joint.lastgroup or "", joint.end()
    is_in_path = joint[0] == ":" and opener in ("/", ":")
    if is_in_path or (kind == "colon" and name.lower() == "pass"):
        return None  # `src/token.py:12`, `urn:token:1`, and a test's `PASS:`.
    if name.startswith("-") and kind in ("space", "argument"):
        kind = "flag"
    if wrapped := _wrapped_value(text, at, name, kind):
        return wrapped
    if kind == "field" and text[at : at + 1] in ("[", "{"):
        is_secret = strength_of(name) > Strength.WEAK
        return ((at, _closing_bracket(text, at)), Certainty.POSSIBLE) if is_secret else None
    return _value_at(text, at, name, "query" if in_query else kind)


def _wrapped_value(text: str, at: int, name: str, kind: str) -> tuple[Span, Certainty] | None:
    """In a list, the values that follow the first go with it."""
    if kind in _LOOSE_JOINTS or not (wrapping := re.compile(_WRAPPING).match(text, at)):
        return None
    if not (found := _value_at(text, wrapping.end(), name, "wrapped")):
        return None
    (start, end), certainty = found
    while (following := re.compile(_NEXT_IN_LIST).match(text, end)) and wrapping[0][0] in "([":
        end = following.end()
    return (start, end), certainty


def _value_at(text: str, at: int, name: str, kind: str) -> tuple[Span, Certainty] | None:
    if quoted := re.compile(_QUOTED).match(text, at):
        span = quoted.span(quoted.lastindex or 0)
        certainty = certainty_of(name, text[slice(*span)], "literal")
    elif bare := _bare_value(text, at, name, kind):
        span, certainty = bare
    else:
        return None
    if kind in _LOOSE_JOINTS and not _speaks_for_itself(name, text[slice(*span)], kind):
        return None
    return span, certainty


def _speaks_for_itself(name: str, value: str, kind: str) -> bool:
    if kind == "argument" and name.isupper():
        # The default of a variable, as in `getenv("DB_PASSWORD", "...")`.
        is_plain = strength_of(name) == Strength.PLAIN and re.search("[a-z]", value)
        return bool(is_plain) or looks_random(value)
    if strength_of(name) == Strength.PLAIN and looks_like_password(value):
        return True
    return strength_of(name) > Strength.WEAK and looks_random(value)


def _bare_value(text: str, at: int, name: str, kind: str) -> tuple[Span, Certainty] | None:
    is_header = kind == "colon" and name.lower().endswith(("authorization", "cookie"))
    if is_header and (parts := re.compile(_HEADER_OF_PARTS).match(text, at)):
        is_template = is_stand_in(parts[0].partition("=")[2])
        return parts.span(), Certainty.POSSIBLE if is_template else Certainty.LIKELY
    pattern = _QUERY_VALUE if kind in ("query", "element") else _WORD
    if not (word := re.compile(pattern).match(text, at)):
        return None
    value = word[0].rstrip(",;:)}]{") if not word[0].endswith("[redacted]") else word[0]
    after = text[at + len(value) : at + len(value) + 80]
    if not value or (after[:1] in ("'", '"') and re.search(r"[(\[]|^f$", value)):
        return (word.span(), Certainty.POSSIBLE) if kind == "tight" else None
    form = "setting" if is_header and " " in value else _form(name, value, kind, after)
    if kind == "colon" and _is_prose(value, after) and form == "bare":
        return None
    return (at, at + len(value)), certainty_of(name, value, form)


def _form(name: str, value: str, kind: str, after: str) -> Form:
    if kind == "flag":
        # A manual writes `--token TOKEN`, and prose `--password option`.
        return "bare" if value.isalpha() and value.isascii() and len(value) < 8 else "setting"
    if kind in ("query", "element"):
        return "setting"
    if kind in ("pair", "wrapped"):
        return "literal"
    is_expression = re.match(r"[\w.]+[(\[]|[a-z_]+\.[a-z_]|[A-Z]+_[A-Z_]+$", value)
    if kind == "tight" and not is_expression and not after.startswith((",", ")")):
        return "setting" if name.isupper() or name.startswith("-") else "bare"
    is_yaml = kind == "colon" and re.match(r"[ \t]*(?:\r|\n|\\n|\Z)", after)
    is_word = re.fullmatch(r"[a-z]{6,}|[A-Z]{2,}[a-z]{4,}", value)
    return "literal" if is_yaml and is_word and name.lower().endswith(PASSWORD_ENDINGS) else "bare"


def _is_prose(value: str, after: str) -> bool:
    """Prose has colons too. A header's value has a digit, or is the last word."""
    return not re.search(r"\d", value) and bool(re.match(r"[ \t]+\S", after))


def _closing_bracket(text: str, start: int) -> int:
    depth = 0
    for found in re.compile(_BRACKET_OR_STRING).finditer(text, start):
        depth += (found[0] in ("[", "{")) - (found[0] in ("]", "}"))
        if depth == 0:
            return found.end()
    return len(text)
