"""Reads the Seed that a plugin saved."""

import yaml


def only_seed(ooo):
    (path,) = (ooo.home / "seeds").glob("*.yaml")
    seed = yaml.safe_load(path.read_text())
    path.unlink()
    return seed


def descriptions(seed):
    criteria = seed["acceptance_criteria"]
    return [each if isinstance(each, str) else each["description"] for each in criteria]
