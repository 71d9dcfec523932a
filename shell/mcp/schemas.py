"""A tool as a client sees it. The list costs tokens in every chat, so it repeats nothing."""

from pydantic import JsonValue

from .catalog import KEY, Argument, Tool

JsonObject = dict[str, JsonValue]

_JSON_TYPES = {"path": "string", "url": "string"}
_OUTPUT: JsonObject = {"type": "object", "properties": {"text": {"type": "string"}}}


def listing(tool: Tool) -> JsonObject:
    properties: JsonObject = {
        name: _property(argument, described=tool.variant_of is None)
        for name, argument in tool.arguments.items()
        if tool.starts_job or argument.target != KEY
    }
    schema: JsonObject = {"type": "object", "properties": properties}
    if required := [name for name in properties if all(name in r.required for r in tool.routes)]:
        schema["required"] = [*required]
    hints: JsonObject = {"readOnlyHint": tool.read_only, "destructiveHint": tool.destructive}
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": schema,
        "outputSchema": _OUTPUT,
        "annotations": hints,
    }


def json_type(argument: Argument) -> str:
    """If the argument takes a list, this is the type of one item."""
    if argument.enum:
        return "string"
    return _JSON_TYPES.get(argument.target.type, argument.target.type)


def _property(argument: Argument, *, described: bool) -> JsonObject:
    schema: JsonObject = {
        "type": "object" if argument.conversion == "json" else json_type(argument)
    }
    if argument.enum:
        schema["enum"] = [*argument.enum]
    if argument.takes_list:
        schema = {"type": "array", "items": schema}
    if argument.description and (described or argument.target == KEY):
        schema["description"] = argument.description
    return schema
