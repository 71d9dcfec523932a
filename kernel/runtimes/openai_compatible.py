"""Backend `openai`: any Chat Completions endpoint. It answers questions, and does no work."""

import asyncio
import functools
import os
import ssl
import time
from collections.abc import Mapping
from typing import Any

from ..errors import BadInput
from ..settings import Settings
from .contract import Turn
from .faults import Fault, provider_fault
from .headless import with_schema
from .resets import reset_in_headers
from .usage import UNMETERED_CALL

_FINISH_REASONS = {
    "length": "its answer was cut off at the limit of its output or its context window",
    "content_filter": "the provider's content filter withheld its answer",
}


class OpenAICompatible:
    name = "openai"

    def __init__(self, settings: Settings) -> None:
        if not settings.model:
            raise BadInput("Backend `openai` needs a model's name.", "Set OUROBOROS_MODEL.")
        if not os.environ.get("OPENAI_API_KEY") and not os.environ.get("OPENAI_BASE_URL"):
            hint = "Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server."
            raise BadInput("Backend `openai` has no key.", hint)
        self._model = settings.model
        self._timeout = settings.model_timeout

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        import openai

        # Local servers want no key, but the SDK insists on one.
        key = os.environ.get("OPENAI_API_KEY") or "none"
        trusted = trusted_certificates(*map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))
        http = openai.DefaultAsyncHttpxClient(verify=trusted)
        try:
            async with (
                asyncio.timeout(self._timeout),
                openai.AsyncOpenAI(
                    api_key=key, timeout=None, max_retries=0, http_client=http
                ) as client,
            ):
                completion = await client.chat.completions.create(
                    model=self._model,
                    # Some servers ignore `response_format`.
                    messages=[{"role": "user", "content": with_schema(prompt, schema)}],
                    response_format={
                        "type": "json_schema",
                        "json_schema": {"name": "answer", "schema": dict(schema), "strict": True},
                    },
                )
            return _turn(completion)
        except TimeoutError:
            return Turn(fault=Fault("timed_out", f"it gave no answer in {self._timeout} s"))
        except openai.APIStatusError as error:
            resets_at = reset_in_headers(error.response.headers, time.time())
            return Turn(fault=_fault(error.body or error.message, error.status_code, resets_at))
        except openai.APIError as error:
            return Turn(fault=Fault("unreachable", f"{error.message} {error.__cause__ or ''}"))
        except (ValueError, LookupError, TypeError, AttributeError):
            return Turn(fault=Fault("unreachable", "its reply is not a chat completion"))


@functools.cache
def trusted_certificates(_file: str | None, _folder: str | None) -> ssl.SSLContext:
    """Reading them takes 50 ms. The arguments are the variables that say where they lie."""
    import httpx2

    return httpx2.create_ssl_context()


def _turn(completion: Any) -> Turn:
    usage = UNMETERED_CALL
    if counted := completion.usage:
        usage = usage.but(
            input_tokens=int(counted.prompt_tokens or 0),
            output_tokens=int(counted.completion_tokens or 0),
        )
    choice: Any = completion.choices[0] if completion.choices else None
    # A gateway such as OpenRouter has sent its 200 before the model fails.
    if error := getattr(completion, "error", None) or getattr(choice, "error", None):
        return Turn("", usage, _fault(error))
    if refusal := choice.message.refusal:
        return Turn("", usage, Fault("declined", f"it refused: {refusal}"))
    if choice.finish_reason in _FINISH_REASONS:
        said = f"{_FINISH_REASONS[choice.finish_reason]} (finish_reason: {choice.finish_reason})"
        return Turn("", usage, Fault("declined", said))
    if choice.finish_reason == "error":
        return Turn("", usage, Fault("unreachable", "it broke off with finish_reason `error`"))
    return Turn(str(choice.message.content or ""), usage)


def _fault(error: Any, status: int | None = None, resets_at: float | None = None) -> Fault:
    """`error` is an object with a message, a type and a code, or any other text."""
    details: Any = error if hasattr(error, "get") else {}
    said, code = str(details.get("message") or error), details.get("code")
    if status:
        said = f"{said} (HTTP {status})"
    elif str(code).isdecimal():
        status = int(code)
    names = f"{details.get('type')} {code}"
    return provider_fault(said, status, code=names, resets_at=resets_at, otherwise="unreachable")
