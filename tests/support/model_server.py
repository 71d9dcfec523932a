"""A scripted model on loopback, for Chat Completions, Anthropic Messages, Responses and Gemini.

`answers` maps a schema's title to a reply, a list of replies (the last one repeats) or a function
of the prompt. A reply is JSON data, or a str that is sent as it is. `shell` maps the prompt of a
request that offers a shell tool to the command that the model asks the agent to run. `call` maps
a prompt to the end of another tool's name and its arguments. Each distinct call is made once.

`mishap` maps a request's text to what is sent in place of a reply: a `Raw`, `DROP` or None. With
a `context_window`, Chat Completions counts a prompt's tokens and cuts it as Ollama does.
"""

import hashlib
import json
import re
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SHELL_TOOLS = ("Bash", "bash", "exec_command", "run_shell_command", "terminal")
SCHEMA_IN_PROMPT = re.compile(r"fits this JSON Schema.*\n(\{.*\})")


class Raw(NamedTuple):
    status: int
    body: object
    headers: tuple = ()


DROP = "close the connection"


def failure(status, message="scripted failure", retry_after=None, **fields):
    error = {"type": "api_error", "code": status, "message": message} | fields
    headers = () if retry_after is None else (("retry-after", str(retry_after)),)
    return Raw(status, {"type": "error", "error": error}, headers)


def in_turn(*mishaps):
    """One for each request, and none after the last."""
    left = list(mishaps)
    return lambda request: left.pop(0) if left else None


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers = {}
        self.shell = lambda prompt: None
        self.call = lambda prompt: None
        self.closing_words = "Done."
        self.status = 200
        self.mishap = lambda request: None
        self.context_window = None
        self.questions = []
        self.requests = []
        self.authorizations = set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def openai_env(self):
        return {
            "OUROBOROS_LLM_BACKEND": "openai",
            "OUROBOROS_MODEL": "scripted",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "dummy",
            "OUROBOROS_OUTAGE_PATIENCE": "0",
        }

    def prompts(self, title):
        return [prompt for asked, prompt in self.questions if asked == title]

    def answer(self, schema, prompt):
        title = schema["title"]
        reply = self.answers[title]
        if isinstance(reply, list):
            reply = reply[min(len(self.prompts(title)), len(reply) - 1)]
        self.questions.append((title, prompt))
        reply = reply(prompt) if callable(reply) else reply
        can_look_up = isinstance(reply, dict) and "look_up" in schema.get("properties", {})
        return {"look_up": []} | reply if can_look_up else reply

    def handle_error(self, request, client_address):
        """A client that was killed in mid-request is part of many tests."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def close(self):
        self.shutdown()
        self.server_close()


def strict_mode_faults(schema):
    """What OpenAI's strict structured outputs, or llama.cpp, would refuse in a schema."""
    if isinstance(schema, list):
        return [fault for part in schema for fault in strict_mode_faults(part)]
    if not isinstance(schema, dict):
        return []
    faults = ["`$ref` with siblings"] if "$ref" in schema and len(schema) > 1 else []
    faults += [
        f"`{key}` is not supported" for key in ("allOf", "oneOf", "default") if key in schema
    ]
    if isinstance(schema.get("pattern"), str) and not re.fullmatch(r"\^.*\$", schema["pattern"]):
        faults.append("a pattern must start with ^ and end with $")
    if schema.get("type") == "object":
        if schema.get("additionalProperties") is not False:
            faults.append("additionalProperties must be false")
        if set(schema.get("required", [])) != set(schema.get("properties", {})):
            faults.append("every property must be required")
    return faults + strict_mode_faults(list(schema.values()))


def tools_of(body):
    """Each tool that a request offers, by name, whatever the protocol nests it in."""
    tools = {}
    for entry in body.get("tools") or []:
        group = entry.get("functionDeclarations", entry.get("tools"))
        for each in [entry] if group is None else group:
            tool = each.get("function", each)
            tools[tool.get("name", "")] = tool | {"namespace": group and entry.get("name")}
    return tools


def _texts(value):
    """Every piece of message text in a request."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return _texts(value.get("content") or value.get("text") or value.get("parts") or [])


def _as_text(reply):
    return reply if isinstance(reply, str) else json.dumps(reply)


def _shell_arguments(tool, command):
    if tool == "exec_command":
        return {"cmd": command, "login": False}
    return {"command": command} | ({"description": "Work"} if tool == "bash" else {})


class Call(NamedTuple):
    id: str
    tool: str
    arguments: dict


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._json(404, {})

    def do_POST(self):
        self.raw = self.rfile.read(int(self.headers["content-length"])).decode()
        self.body = body = json.loads(self.raw)
        protocols = {
            "completions": self._chat,
            "messages": self._claude,
            "responses": self._codex,
            "generateContent": self._gemini,
            "streamGenerateContent": self._gemini,
        }
        respond = protocols.get(re.split("[/:]", self.path.split("?")[0])[-1])
        if respond is None:
            return self._error(404, "no such endpoint")
        self.server.authorizations.add(self.headers.get("authorization"))
        self.server.requests.append({"model": self.path} | body)
        if self.server.status != 200:
            return self._error(self.server.status, "scripted failure")
        if mishap := self.server.mishap(self.raw):
            return None if mishap == DROP else self._json(*mishap)
        messages = body.get("messages") or body.get("input") or body.get("contents")
        self.prompt, self.tools = "\n".join(_texts(messages)), tools_of(body)
        chat_format = body.get("response_format", {}).get("json_schema")
        schema = (chat_format or (body.get("text") or {}).get("format") or {}).get("schema")
        if faults := strict_mode_faults(schema):
            return self._error(400, "; ".join(faults))
        return respond(self._decide(schema))

    def _decide(self, schema):
        """A Call, or the closing words."""
        if told := SCHEMA_IN_PROMPT.search(self.prompt):
            schema = json.loads(told[1])
        if schema:
            is_ours = schema.get("title") in self.server.answers
            return _as_text(self.server.answer(schema, self.prompt)) if is_ours else "Done."
        if (tool := self.tools.get("StructuredOutput")) and "call_answer" not in self.raw:
            reply = self.server.answer(tool["input_schema"], self.prompt)
            return reply if isinstance(reply, str) else Call("call_answer", tool["name"], reply)
        for tool, arguments in self._wanted_calls():
            id = "call_" + hashlib.sha256(repr(arguments).encode()).hexdigest()[:12]
            if id not in self.raw:
                return Call(id, tool, arguments)
        return self.server.closing_words

    def _wanted_calls(self):
        if wanted := self.server.call(self.prompt):
            yield from ((name, wanted[1]) for name in self.tools if name.endswith(wanted[0]))
        shell = next((name for name in SHELL_TOOLS if name in self.tools), None)
        if shell and (command := self.server.shell(self.prompt)):
            yield shell, _shell_arguments(shell, command)

    def _chat(self, reply):
        message, stop = {"role": "assistant", "content": reply}, "stop"
        if isinstance(reply, Call):
            function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            call = {"index": 0, "id": reply.id, "type": "function", "function": function}
            message, stop = message | {"content": None, "tool_calls": [call]}, "tool_calls"
        read = 100
        if window := self.server.context_window:
            read = len(self.prompt) // 4 if len(self.prompt) // 4 < window else window // 2 + 2
        usage = {"prompt_tokens": read, "completion_tokens": 10, "total_tokens": read + 10}
        about = {"id": uuid.uuid4().hex, "created": 1, "model": self.body["model"]}
        if not self.body.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": stop}
            return self._json(200, about | {"choices": [choice], "usage": usage})
        about["object"] = "chat.completion.chunk"
        return self._data(
            about | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            about | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage},
            "[DONE]",
        )

    def _claude(self, reply):
        if isinstance(reply, Call):
            block = {"type": "tool_use", "id": reply.id, "name": reply.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": self.body["model"],
            "content": [],
            "usage": {"input_tokens": 100, "output_tokens": 0},
        }
        stop = {"stop_reason": "tool_use" if isinstance(reply, Call) else "end_turn"}
        self._events(
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        )

    def _codex(self, reply):
        if isinstance(reply, Call):
            item = {"type": "function_call", "name": reply.tool, "call_id": reply.id}
            item["arguments"] = json.dumps(reply.arguments)
            if namespace := self.tools[reply.tool]["namespace"]:
                item["namespace"] = namespace
        else:
            content = [{"type": "output_text", "text": reply}]
            item = {"type": "message", "role": "assistant", "content": content}
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        self._events(
            {"type": "response.created", "response": {"id": "r"}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {"id": "r", "usage": usage}},
        )

    def _gemini(self, reply):
        part = {"text": reply}
        if isinstance(reply, Call):
            part = {"functionCall": {"id": reply.id, "name": reply.tool, "args": reply.arguments}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
        response = {"candidates": [candidate], "usageMetadata": usage}
        return self._data(response) if "stream" in self.path else self._json(200, response)

    def _error(self, status, message):
        self._json(*failure(status, message))

    def _json(self, status, data, headers=()):
        self._send(status, "application/json", json.dumps(data), headers)

    def _events(self, *events):
        stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        self._send(200, "text/event-stream", stream)

    def _data(self, *chunks):
        stream = "".join(f"data: {_as_text(each)}\n\n" for each in chunks)
        self._send(200, "text/event-stream", stream)

    def _send(self, status, content_type, text, headers=()):
        content = text.encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(content)))
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)
