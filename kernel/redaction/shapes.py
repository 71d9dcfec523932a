"""Finds secrets by their own shape: issuers' tokens, private keys, and passwords in URLs."""

import re
from collections.abc import Iterator

from .findings import Certainty, Span
from .values import is_stand_in, looks_random

_STARTS_WORD = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\d\[]m))"
_B62 = "[A-Za-z0-9]"

# By their prefixes, what follows in each issuer's tokens.
_TOKENS = {
    "ghp_ gho_ ghr_ ghs_ ghu_": rf"{_B62}{{20}}[\w.-]*(?<!\.)",
    "github_pat_": r"\w{20,}",
    "glpat- gldt- glrt- glptt- glcbt- gloas- glft- glimt- glsoat- glagent-": r"[\w.-]{20,}(?<!\.)",
    "xox": r"[a-z][-.][\w.-]{10,}",
    "xapp-": r"\d-[\w-]{10,}",
    "AKIA ASIA": r"[0-9A-Z]{16,}(?![a-z+/])",
    "AIza": r"[\w-]{30,}",
    "ya29.": r"[\w.-]{20,}",
    "GOCSPX-": r"[\w-]{20,}",
    "sk_live_ sk_test_ rk_live_ rk_test_": rf"{_B62}{{16,}}",
    "whsec_": r"[A-Za-z0-9+/]{20,}",
    "pypi-AgE": r"[\w-]{20,}",
    "npm_": rf"{_B62}{{36,}}",
    "sk-": r"(?=[a-z_-]{0,40}[A-Z0-9])[\w-]{20,}",
    "hf_": rf"(?=[a-z]{{0,20}}[A-Z0-9]){_B62}{{20,}}",
    "gsk_ xai- pplx- r8_ lin_api_ ntn_ sbp_ dop_v1_ doo_v1_ rubygems_": rf"{_B62}{{36,}}",
    "shpat_ shpss_ shpca_ shppa_ dapi": r"[0-9a-f]{32,}",
    "SG.": r"[\w-]{20,24}\.[\w-]{40,}",
    "hvs. hvb. dp.pt. dp.st. glsa_ sntrys_ sntryu_ dckr_pat_ tskey- PMAK- ATATT3": r"[\w=+/-]{24,}",
    "sq0csp- sq0atp-": r"[\w-]{22,}",
    "AKCp": rf"{_B62}{{60,}}",
    "AGE-SECRET-KEY-1": r"[0-9A-Z]{50,}",
    "eyJ": r"[\w-]{5,1000}+\.(?:\.?[\w-]{8,}+\.?)++(?<!\.)",
}
_PREFIXES = {prefix: rest for prefixes, rest in _TOKENS.items() for prefix in prefixes.split()}
# These begin ordinary words too, as in `task-` and `flask_test_`, or stand in any base64.
_ONLY_AT_A_WORD = (
    "sk-",
    "hf_",
    "eyJ",
    "dapi",
    "r8_",
    "xai-",
    "SG.",
    "ASIA",
    "AKIA",
    "AKCp",
    "ntn_",
)

# Between a key's lines: a break, real or escaped, and what a diff, a log or source puts around it.
_LINE_BREAK = r"""(?:[\s"'`,+>|#*-]|\\+[nr"]){1,80}?"""
_KEY_HEADERS = rf"(?:{_LINE_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,200}}+)*+"
_KEY_LINE = r"[A-Za-z0-9/=][A-Za-z0-9+/=]"
_PRIVATE_KEY = (
    rf"-----BEGIN [A-Z0-9 ]{{0,40}}PRIVATE KEY[A-Z ]{{0,10}}-----{_KEY_HEADERS}"
    rf"{_LINE_BREAK}{_KEY_LINE}{{7,}}+(?:{_LINE_BREAK}{_KEY_LINE}{{15,}}+)*+"
    rf"(?:(?:{_LINE_BREAK}{_KEY_LINE}*+){{0,2}}{_LINE_BREAK}-----END [A-Z0-9 ]{{1,64}}-----)?"
)
# The same, where a diff or `tail` has cut its first line off.
_KEY_END = r"-----END [A-Z0-9 ]{0,40}PRIVATE KEY"
_KEY_LINE_ALONE = r"[A-Za-z0-9+/]{40,}+=*|[A-Za-z0-9+/]++=*+(?=\s++[+ -]?-----END)"
_LONGEST_KEY = 16_000

# By a keyword, patterns in which the group is the secret.
_IN_CONTEXT = (
    ("hooks.slack.com/", r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})"),
    ("/api/webhooks/", r"/api/webhooks/\d++/([\w-]{30,})"),
    (":aa", r"(?<!\d)\d{8,10}:(AA[\w-]{33})"),  # Telegram's.
    ("-us", r"(?<!\w)([0-9a-f]{32}-us\d{1,2})\b"),  # Mailchimp's.
    ("bearer ", r"\b[Bb]earer ++((?=[A-Za-z._~+/-]*+\d)[\w.~+/=-]{6,}|[\w.~+/=-]{20,})"),
    # A URL's password, which people paste without escaping its `/` or `@`. A port is none.
    (
        "://",
        r"""://[^\s/:\["']*+:(?!\d++[/?#"',])"""
        r"""((?:[^\s@:"'`]++|:(?!//))*+(?:@[^\s/?#@"']*+(?=@))*+)@""",
    ),
    ("://", r"://([\w%-]{20,}+)(?::[^\s/@]*+)?@"),  # A token in place of the user's name.
    (" -u", r""" -u[ =]["']?[\w.@-]*+:(?!:|\d++(?![^\s"']))([^\s"']++)"""),
    ("mysql", r"""\bmysql(?:dump|admin)? [^\n|;&]{0,200}?(?<= )-p["']?([^\s"']++)"""),
    ("sshpass", r"""sshpass -p ?["']?([^\s"']++)"""),
    (" login ", r"""(?:docker|podman|az) login [^\n|;&]{0,200}?(?<= )-p ["']?([^\s"']++)"""),
    ("redis-cli", r"""redis-cli [^\n|;&]{0,200}?(?<= )-a ["']?([^\s"']++)"""),
    ("identified by", r"(?i)identified by '([^'\n]{1,200}+)'"),
    ("auth", r"""(?:\bauth ?= ?|BasicAuth)\(["'][^"'\n]{0,80}+["'], ?["']([^"'\n]{4,200}+)["']"""),
    ("--user", r"""--user[ =]["']?[\w.@-]*+:(?!:|\d++(?![^\s"']))([^\s"']++)"""),
)

SHAPE_KEYWORDS = (
    *(prefix.lower() for prefix in _PREFIXES),
    *(keyword for keyword, _ in _IN_CONTEXT),
    "private key",
)


def shaped_secrets(text: str, lower: str, least: Certainty) -> Iterator[Span]:
    for prefix in _PREFIXES:
        if prefix in text:
            yield from _tokens(text, prefix)
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    for keyword, pattern in _IN_CONTEXT:
        if keyword in lower:
            matches = re.finditer(pattern, text)
            yield from (found.span(1) for found in matches if _certainty(found[1]) >= least)


def _tokens(text: str, prefix: str) -> Iterator[Span]:
    rest = re.compile(_PREFIXES[prefix], re.ASCII)
    start = text.find(prefix)
    while start >= 0:
        end = start + len(prefix)
        may_start = prefix not in _ONLY_AT_A_WORD or re.compile(_STARTS_WORD).match(text, start)
        if may_start and (found := rest.match(text, end)):
            end = found.end()
            yield start, end
        start = text.find(prefix, end)


def _private_keys(text: str) -> Iterator[Span]:
    yield from (found.span() for found in re.finditer(_PRIVATE_KEY, text))
    after_last = 0
    for end in re.finditer(_KEY_END, text):
        start = max(after_last, end.start() - _LONGEST_KEY)
        if "-----BEGIN" not in text[start : end.start()]:
            lines = re.compile(_KEY_LINE_ALONE).finditer(text, start, end.end())
            yield from (line.span() for line in lines)
        after_last = end.end()


def _certainty(value: str) -> Certainty:
    if looks_random(value):
        return Certainty.CERTAIN
    return Certainty.POSSIBLE if is_stand_in(value) else Certainty.LIKELY
