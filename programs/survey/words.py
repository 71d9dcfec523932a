"""The words and the names in a text, whatever its language."""

import re

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_DOTTED = re.compile(r"[A-Za-z_]\w*(?:(?:\.|::|#)[A-Za-z_]\w*)*", re.ASCII)
_LOOKS_LIKE_CODE = re.compile(r"[_.:#]|[a-z][A-Z]|[A-Z]{2}[a-z]")
_IN_BACKTICKS = re.compile(r"`+([^`\n]+)`")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[a-z]\d)(?=[a-z]{3})|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_COMPOUND = re.compile(r"_[A-Za-z0-9]|[a-z][A-Z]")
# Thai, Japanese, Chinese and Korean, in which no space marks off a word from its neighbours.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")


def searchable(text: str) -> str:
    """`lineAmounts` and `line_amounts` both become `line amounts lineamounts`."""
    # A file's name need not be UTF-8, but what SQLite is given must.
    text = text.encode(errors="replace").decode()
    words = (word for word in _IDENTIFIER.findall(text) if not (word.isalpha() and word.islower()))
    compounds = (word.replace("_", "") for word in words if _COMPOUND.search(word))
    spaced = _UNSPACED.sub(_in_pairs, _HUMP.sub(" ", text).replace("_", " "))
    return " ".join([spaced, *compounds])


def words_of(text: str) -> list[str]:
    plain = searchable(re.sub(r"https?://\S+", "", text)).lower()
    return list(dict.fromkeys(re.findall(r"\w\w+", plain)))


def identifiers_in(text: str) -> set[str]:
    return set(_IDENTIFIER.findall(text))


def code_names_in(text: str) -> set[str]:
    """Those in backticks, or spelt as only code is. Their parts are joined by dots."""
    quoted = _DOTTED.findall(" ".join(_IN_BACKTICKS.findall(text)))
    called = [each[0] for each in _DOTTED.finditer(text) if text.startswith("(", each.end())]
    names = [*quoted, *called, *filter(_LOOKS_LIKE_CODE.search, _DOTTED.findall(text))]
    return {re.sub("::|#", ".", name) for name in names}


def _in_pairs(found: re.Match[str]) -> str:
    run = found[0]
    return f" {' '.join(run[start : start + 2] for start in range(max(1, len(run) - 1)))} "
