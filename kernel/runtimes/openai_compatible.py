"""Backend `openai`: any Chat Completions endpoint. It answers questions, and does no work."""

import asyncio
import functools
import os
import ssl
from collections.abc import Mapping
from typing import Any

from ..errors import BadInput
from ..settings import Settings
from .contract import Fault, Turn
from .usage import UNMETERED_CALL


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
                openai.AsyncOpenAI(api_key=key, timeout=None, http_client=http) as client,
            ):
                completion = await client.chat.completions.create(
                    model=self._model,
                    messages=[{"role": "user", "content": prompt}],
                    response_format={
                        "type": "json_schema",
                        "json_schema": {"name": "answer", "schema": dict(schema), "strict": True},
                    },
                )
            return _turn(completion)
        except TimeoutError:
            return Turn(fault=Fault("timed_out", f"it gave no answer in {self._timeout} s"))
        except openai.APIStatusError as error:
            return Turn(fault=Fault.from_status(error.status_code, error.message))
        except openai.APIError as error:
            return Turn(fault=Fault("crashed", error.message))
        except (ValueError, LookupError, TypeError, AttributeError):
            return Turn(fault=Fault("crashed", "its reply is not a chat completion"))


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
    return Turn(str(completion.choices[0].message.content or ""), usage)
