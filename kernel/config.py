"""Where settings come from: a flag, an `OUROBOROS_*` variable, `config.toml`, the default.

Nothing is read from the project folder, which is not trusted.
"""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

from .errors import BadInput
from .files import locked, write_atomically
from .home import MARKER, Home
from .settings import SETTINGS, Setting, Settings, Value, upgraded
from .text import did_you_mean, syntax_hint

FORMAT = f"{MARKER}/1"


class Configuration(NamedTuple):
    settings: Settings
    sources: Mapping[str, str]
    """Where each value came from, by field name. A default has no entry."""
    warnings: tuple[str, ...]


def load_configuration(home: Home, environment: Mapping[str, str] = os.environ) -> Configuration:
    stored = _flatten(_parse(home.config, _read(home.config)))
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for name, setting in SETTINGS.items():
        in_file = upgraded(name, stored.pop(setting.key, None))
        if variable := next((each for each in setting.variables if environment.get(each)), None):
            values[name] = _checked(setting, environment[variable], variable)
            sources[name] = variable
        elif in_file is not None:
            values[name] = _checked(setting, in_file, f"{home.config}: {setting.key}")
            sources[name] = home.config.name
    if values.get("store"):
        values["store"] = guarded_store_url(values["store"], environment)
    warnings = tuple(
        f"{home.config}: `{key}` is no setting, and is ignored. {_nearest_key(key)}".strip()
        for key in stored
        if key != "format"
    )
    return Configuration(Settings(**values), sources, warnings)


def guarded_store_url(url: str, environment: Mapping[str, str] = os.environ) -> str:
    """With its password, which is from now on kept from output and from children."""
    from .store_url import keep_secret, parse_store_url, with_password_from

    url = with_password_from(environment, str(_checked(SETTINGS["store"], url, "The store")))
    keep_secret(parse_store_url(url))
    return url


def shown_value(setting: Setting, value: Value) -> Value:
    if setting is not SETTINGS["store"] or not value:
        return value
    from .store_url import parse_store_url

    return parse_store_url(str(value)).shown


def checked_flag(name: str, value: Value) -> Value:
    return _checked(SETTINGS[name], value, f"--{name.replace('_', '-')}")


def store_setting(home: Home, key: str, text: str) -> tuple[Setting, Value]:
    """Write one value into `config.toml`, keeping its comments. Empty text removes the value."""
    import tomlkit

    setting = find_setting(key)
    value = _checked(setting, text, setting.key) if text.strip() else None
    section, name = setting.key.split(".")
    home.create()
    with locked(home.path / "config.toml.lock"):
        content = _read(home.config)
        if not isinstance(_parse(home.config, content).get(section, {}), dict):
            raise BadInput(f"{home.config}: `{section}` must be a table, written [{section}]")
        document = cast(Any, tomlkit.parse(content))
        document.setdefault("format", FORMAT)
        if value is None:
            document.get(section, {}).pop(name, None)
        else:
            document.setdefault(section, tomlkit.table())[name] = value
        # Resolved, so that a file linked from a dotfiles repository stays linked.
        write_atomically(home.config.resolve(), document.as_string().encode())
    return setting, value


def find_setting(key: str) -> Setting:
    """A setting goes by its dotted key, or by the name of its flag."""
    for name, setting in SETTINGS.items():
        if key == setting.key or key.replace("-", "_") == name:
            return setting
    hint = f"{_nearest_key(key)} `ooo config show` lists them all."
    raise BadInput(f"There is no setting `{key}`.", hint.strip())


def _nearest_key(key: str) -> str:
    if key in SETTINGS:
        return f"Did you mean `{SETTINGS[key].key}`?"
    return did_you_mean(key, (setting.key for setting in SETTINGS.values()))


def _checked(setting: Setting, value: object, where: str) -> Value:
    try:
        if not isinstance(value, str | int | float):
            raise ValueError("text, a number, true or false")
        return setting.parse(str(value))
    except ValueError as error:
        given = "" if setting is SETTINGS["store"] else f", not `{value}`"
        raise BadInput(f"{where} must be {error}{given}.") from None


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def _parse(path: Path, content: str) -> dict[str, Any]:
    try:
        document = tomllib.loads(content)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f"{path}: {error}", syntax_hint(content, "Mend that line; nothing was changed.")
        ) from None
    if document.get("format", FORMAT) != FORMAT:
        raise BadInput(
            f"{path} has format `{document['format']}`, and this release reads `{FORMAT}`.",
            "Upgrade Ouroboros; the file was not changed.",
        )
    return document


def _flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= _flatten(cast(dict[str, Any], value), f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat
