"""`ooo config`."""

import click

from ...kernel.config import find_setting, load_configuration, shown_value, store_setting
from ...kernel.errors import BadInput
from ...kernel.home import Home
from ...kernel.settings import SETTINGS, Value
from ..output import json_option, print_json, print_note, print_result, table


@click.group()
def config() -> None:
    """Show or change settings."""


@config.command()
@click.argument("section", required=False)
@json_option
def show(section: str | None, as_json: bool) -> None:
    """Show each setting's value, and where it comes from."""
    configuration = load_configuration(Home.locate())
    sections: dict[str, dict[str, object]] = {}
    rows = [("SETTING", "VALUE", "FROM")]
    for name, setting in SETTINGS.items():
        own_section, key = setting.key.split(".")
        if section in (None, own_section):
            value = shown_value(setting, getattr(configuration.settings, name))
            sections.setdefault(own_section, {})[key] = value
            rows.append((setting.key, _shown(value), configuration.sources.get(name, "default")))
    if not sections:
        raise BadInput(f"There is no section `{section}`.", "`ooo config show` lists them all.")
    for warning in configuration.warnings:
        print_note(f"Warning: {warning}")
    if as_json:
        print_json(sections[section] if section else sections)
    else:
        print_result(table(rows))


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@json_option
def set_value(key: str, value: str, as_json: bool) -> None:
    """Store a setting in config.toml. An empty VALUE restores the default.

    KEY is as `ooo config show` prints it, or the name of the flag: `ooo config set jobs 4`.
    """
    _refuse_unknown_agent(find_setting(key).key, value.strip())
    setting, stored = store_setting(Home.locate(), key, value)
    stored = shown_value(setting, stored)
    if as_json:
        print_json({"key": setting.key, "value": stored})
    else:
        print_result(f"{setting.key} = {_shown(stored)}")


def _refuse_unknown_agent(key: str, value: str) -> None:
    from ...kernel.runtimes.factory import backend_name, runtime_name

    checks = {SETTINGS["runtime"].key: runtime_name, SETTINGS["llm_backend"].key: backend_name}
    if value and key in checks:
        checks[key](value)


def _shown(value: Value) -> str:
    return "(unset)" if value is None else str(value)
