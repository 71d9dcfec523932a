"""Files with a secret's name whose content shows that they hold none.

Each rule lists what may be in the file. So one line of any other shape makes it a secret again.
"""

import re

_COMMENT = r"[#;]+(\s+[A-Za-z',.:()`-]{1,15})*"
_NPM_OPTION = (
    r"[^=\s]+\s*=\s*(true|false|\$\{\w+\??\})"
    # No login and no token in the path, where some registries want it.
    r"|(@[\w-]+:)?registry\s*=\s*https?://[a-z0-9.-]+(:\d+)?(/[a-z_-]{0,16})*"
    r"|(?!.*(auth|token|pass|key|otp|cert))[a-z-]+(\[\])?\s*=\s*[\"']?[a-z\d@*/.^~-]{0,30}[\"']?"
)
_DIRENV_COMMAND = r"(use|layout|dotenv\w*|source_\w+|watch_file|PATH_add)( [\w./#-]{1,30})*"
_VARIABLE = r"""(os\.)?(environ\[|environ\.get\(|getenv\()["']\w+["'][\])]|process\.env\.\w+"""
_READS_VARIABLES = (
    rf"(export )?(const )?\w+(: \w+)? = ({_VARIABLE}|None);?|(from [\w.]+ )?import [\w., *]+"
)
_LINES_BY_NAME = (
    (r"(^|/)\.npmrc$", _NPM_OPTION),
    (r"(^|/)\.envrc$", _DIRENV_COMMAND),
    (r"\.(py|[cm]?[jt]s)$", _READS_VARIABLES),
)
_PUBLIC_PEM = re.compile(
    r"(?m)-----BEGIN (CERTIFICATE|PUBLIC KEY)-----[\w+/=\s]+-----END \1-----|^# [\w ]+: .*"
)
_TRANSLATION = re.compile(
    r"(^|/)(locales?|i18n|lang|translations)/(.+/)?(auth|passwords?)\.(json|ya?ml)$"
)


def is_plainly_public(path: str, text: str) -> bool:
    if not text.strip() or _TRANSLATION.search(path):
        return True
    if path.endswith(".pem"):
        return "-----BEGIN" in text and not _PUBLIC_PEM.sub("", text).strip()
    allowed = next((line for name, line in _LINES_BY_NAME if re.search(name, path)), None)
    lines = filter(None, map(str.strip, text.removeprefix("\ufeff").splitlines()))
    return bool(allowed) and all(re.fullmatch(f"{_COMMENT}|{allowed}", line) for line in lines)
