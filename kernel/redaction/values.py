"""Whether what stands under a name is a secret, or code, a placeholder or a plain setting."""

import re
from typing import Literal

from .findings import MARKER, Certainty
from .names import PASSWORD_ENDINGS, Strength, strength_of, words_of

# `setting`: data for sure, as in `NAME=value`, `--name value` and a URL's query.
# `literal`: between quotes. `bare`: it may as well be an expression or a type.
Form = Literal["setting", "literal", "bare"]

_NO_VALUE = {"", "true", "false", "null", "none", "nil", "undefined", MARKER}
# A value of these words alone stands for a secret, or names one, and is none.
_STAND_IN_WORDS = """
    a an the my your our some new old other another this is to of for in or not no here goes me it
    test testing dummy fake mock example sample demo dev development local default placeholder
    change changeme replace insert enter todo tbd redacted hidden masked empty unset missing
    required optional invalid valid wrong bad foo bar baz abc x xx xxx value string str bytes text
    int bool any object secret secrets password passwd pass passphrase pwd pw token tokens key keys
    api apikey access refresh auth oauth authorization bearer basic client private credential
    credentials id user username name admin root guest postgres postgresql mysql redis mongo db
    env environment session cookie jwt header include omit same origin yes on off
"""
_STAND_INS = frozenset(_STAND_IN_WORDS.split())

_PATH_OR_NUMBER = r"(?:~|\.\.?)?/[\w./-]*+|[\w./-]+\.[a-z]{2,4}|\d{1,7}"
_VERSION_OR_FLAG = (
    r"[~^=<>v]{0,2}\d{1,4}(?:\.\d{1,4}){2}[\w.+-]{0,20}|workspace:.*|-?0x[\dA-Fa-f]{1,8}"
)
_SHORT_WORDS = r"[A-Za-z_ -]{1,15}|[A-Z]{2,10}-\d{1,7}"
_TEMPLATE = (
    r"\$[({]|^\$[A-Za-z_]+\d?$|\{\{|\{[\w.\[\]()'\"!:]*\}|%[(sd]|^%\w+%$|<[\w/| .-]+>|\[redacted"
    r"|\.\.\.|…|\*\*\*|(?i:xxxx)|^[a-z]+://|\\[dwsb]|\[\^|\(\?|\]\+|^:[a-z]+:|^\[[A-Za-z_ ]+\]$"
)
# What stands between two strings, where the end of one was taken for the start of a value.
_BETWEEN_STRINGS = r"[\s),;+%.\]}:]"
_EXPRESSION = (
    r"[-!*&~@#]{0,2}[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$#][\w$]*+)*+(?:[(\[<{`\"'].*)?"
)


def certainty_of(name: str, value: str, form: Form) -> Certainty:
    strength = strength_of(name)
    if not strength or value.lower() in _NO_VALUE:
        return Certainty.NONE
    if strength == Strength.WEAK:
        return _under_weak_name(name, value, form)
    value, has_scheme = re.subn(r"^(?i:bearer|basic|token|negotiate|ntlm|apikey|bot) +", "", value)
    if has_scheme and form == "setting" and not looks_random(value):
        return (
            Certainty.POSSIBLE if re.search(_TEMPLATE + "|^[A-Z_]+$", value) else Certainty.LIKELY
        )
    if looks_random(value) and not (form == "bare" and _is_code(value)):
        return Certainty.CERTAIN
    is_likely = not is_stand_in(value, name) and _could_be_chosen(name, value, form)
    return Certainty.LIKELY if is_likely else Certainty.POSSIBLE


def looks_random(value: str) -> bool:
    """Made by a machine: long, and changing between digits and cases more often than words do."""
    if not re.fullmatch(r"[\w+/=.~:%-]{16,}", value, re.ASCII):
        return False
    if re.fullmatch(r"(?i)(?=.*\d)(?=.*[a-f])[0-9a-f-]{24,}", value):
        return True
    runs = re.findall(r"[A-Za-z0-9]{12,}", value)
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", " ".join(runs))
    longest_mean = 3.5 if any(piece.isdecimal() for piece in pieces) else 2.8
    return sum(map(len, runs)) < longest_mean * len(pieces)


def looks_like_password(value: str) -> bool:
    """Letters with digits and capitals or signs, as neither words nor most code have them."""
    mixed = r"(?=.*[a-z])(?=.*\d\d|.*\d[a-z])(?=.*[A-Z!@#$%^*])[\w!@#$%^*+-]{8,64}"
    return bool(re.fullmatch(mixed, value, re.ASCII))


def is_stand_in(value: str, name: str = "") -> bool:
    """A template, a variable, a path, or words such as `your-api-key`."""
    if re.search(_TEMPLATE, value) or not re.search(r"\w", value):
        return True
    if re.fullmatch(r"(?:~|\.\.?)?/[\w./-]*+|[a-z_/-]+\.[a-z]{2,4}", value):
        return True
    is_words = re.fullmatch(r"[A-Za-z_ .:-]+(?:[_-]\d)?", value)
    return bool(is_words) and set(words_of(value)) <= _STAND_INS | set(words_of(name))


def _under_weak_name(name: str, value: str, form: Form) -> Certainty:
    is_qualified = len(words_of(name)) > 1
    if re.fullmatch(_PATH_OR_NUMBER, value) and not looks_random(value):
        return Certainty.NONE
    if not is_qualified and re.fullmatch(_SHORT_WORDS, value):
        return Certainty.NONE
    if is_stand_in(value, name) or (form == "bare" and _is_code(value)):
        return Certainty.POSSIBLE
    is_variable = is_qualified and name.isupper()
    if looks_random(value):
        return Certainty.CERTAIN if is_variable else Certainty.LIKELY
    is_scrambled = re.fullmatch(r"(?=.*\d)(?=.*[A-Z])(?=.*[a-z])\S{12,}", value)
    is_likely = is_variable and (form == "setting" or is_scrambled)
    return Certainty.LIKELY if is_likely else Certainty.POSSIBLE


def _could_be_chosen(name: str, value: str, form: Form) -> bool:
    """Whether a person could have set this as the secret."""
    is_password = name.lower().endswith(PASSWORD_ENDINGS)
    if re.fullmatch(r"[\d._]+", value):
        return value.isdecimal() and len(value) >= (4 if is_password else 12)
    if re.fullmatch(_VERSION_OR_FLAG, value):
        return False
    if form == "setting":
        return len(value) >= 4 and not value.startswith("[")
    if re.match(_BETWEEN_STRINGS, value) or (form == "bare" and _is_code(value)):
        return False
    if re.fullmatch(r"[A-Z][a-z]+(?: [a-z]+){1,2}[.:]?", value):
        return False  # A label, or a message about the field.
    if re.search(r"\s", value):
        return is_password and len(value) <= 64 and _STAND_INS.isdisjoint(words_of(value)[1:])
    if re.fullmatch(r"[A-Z]+(?:_[A-Z0-9]+)+|[A-Z][A-Za-z]*(?:-[A-Z][a-z]+)+", value):
        return False  # The name of a variable or a header.
    if strength_of(name) == Strength.PLAIN:
        return len(value) >= (4 if is_password else 6)
    if re.search(r"[\[\\#]", value):
        return False  # A parser's token, or a pattern.
    is_words = re.fullmatch(r"_*[A-Za-z][a-z]*(?:[_.:/-]+[A-Za-z][a-z]*|[A-Z][a-z]+)*\d?", value)
    return len(value) >= 8 and value.isascii() and not is_words


def _is_code(value: str) -> bool:
    """Of a value without quotes. `hunter2x` could be a variable, but few are spelt so."""
    if not re.match(r"[\w$@#!*&~+-]|/\w", value):
        return True
    if re.fullmatch(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[A-Z]\w*(?:Key|Auth|Token|Types?)", value):
        return True  # A constant or a type.
    if not re.fullmatch(_EXPRESSION, value):
        return bool(re.search(r"[(\[{|]", value)) or not value.isascii()
    if looks_random(value) and "_" not in value:
        return False
    if re.fullmatch(r"[a-z]\w*_(?:header|token|key|value|bytes|str)", value):
        return True
    if re.search(r"[.(\[<{`\"'>:]|^[-!*&~@#_$]", value):
        return True
    return not re.search(
        r"\d", re.sub(r"(?<!\d)(?:64|32|256|512|\d$)|(?<=[a-z])2(?=_)|(?<=oauth)2", "", value)
    )
