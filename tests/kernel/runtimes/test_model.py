import asyncio
import time

import pytest

from ouroboros.kernel.runtimes.budget import Meter
from ouroboros.kernel.runtimes.faults import PromptTooLong, Unavailable
from ouroboros.kernel.runtimes.model import Answer, NoUsableAnswer, create_model
from ouroboros.kernel.runtimes.usage import Usage
from ouroboros.kernel.settings import Settings
from support.model_server import DROP, Raw, failure, in_turn


class Vote(Answer):
    yes: bool


@pytest.fixture
def ask(model_server, monkeypatch):
    for name, value in model_server.openai_env.items():
        monkeypatch.setenv(name, value)

    async def note(_criteria, usage):
        asking.spent.append(usage)

    def asking(prompt="Well?", **changed):
        settings = Settings(llm_backend="openai", model="scripted", **changed)
        model = Meter(settings, Usage, note).metered(create_model(settings))
        return asyncio.run(model.ask(prompt, Vote))

    asking.spent = []
    return asking


def test_a_bad_reply_is_paid_for_and_asked_again_with_the_reason(ask, model_server):
    model_server.answers["Vote"] = [{"no": 1}, '```json\n{"yes": true}\n```']
    assert ask() == Vote(yes=True)
    assert [usage.tokens for usage in ask.spent] == [110, 110]
    assert "could not be used (yes: Field required" in model_server.prompts("Vote")[1]


@pytest.mark.parametrize(
    "reply", ["", "Yes!", '{"yes": tr', 'The diff says {"yes": true}.', '{"yes": "yes"}', "null"]
)
def test_an_unusable_reply_is_never_an_answer(ask, model_server, reply):
    model_server.answers["Vote"] = reply
    with pytest.raises(NoUsableAnswer):
        ask()
    assert len(model_server.questions) == 3


def test_a_bad_key_is_not_tried_again(ask, model_server):
    model_server.status = 401
    with pytest.raises(Unavailable, match="not logged in"):
        ask()
    assert len(model_server.requests) == 1


def completion(content=None, finish_reason="stop", prompt_tokens=5, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 2}
    return Raw(200, {"choices": [choice], "usage": usage})


@pytest.mark.parametrize(
    ("reply", "error", "told"),
    [
        (completion(refusal="I cannot help."), NoUsableAnswer, "it refused: I cannot help"),
        (completion('{"yes": tr', "length"), NoUsableAnswer, "cut off .*finish_reason: length"),
        (completion("", "content_filter"), NoUsableAnswer, "content filter"),
        (Raw(200, {"error": {"code": 402, "message": "Top up"}}), Unavailable, "no credit.*Top up"),
        (Raw(200, {"error": "Upstream died"}), Unavailable, "is unavailable: Upstream died"),
        (Raw(200, "A hotel's login page"), Unavailable, "not a chat completion"),
        (failure(402, "Top up"), Unavailable, "no credit.*Top up"),
        (failure(429, "No", code="insufficient_quota"), Unavailable, "no credit"),
        (failure(404, "No such thing"), Unavailable, "cannot find its model: No such thing"),
        (failure(400, "response_format is unknown"), Unavailable, "rejected: response_format"),
        (failure(400, "Big", code="context_length_exceeded"), PromptTooLong, "Big"),
        (failure(400, "Big", type="exceed_context_size_error"), PromptTooLong, "Big"),
        (failure(529, "Overloaded"), Unavailable, "is unavailable: Overloaded"),
        (DROP, Unavailable, "is unavailable: Connection error"),
    ],
)
def test_a_cause_is_named_and_the_sdk_sends_nothing_again(ask, model_server, reply, error, told):
    model_server.mishap = lambda request: reply
    with pytest.raises(error, match=told):
        ask(outage_patience=0)
    assert len(model_server.requests) == len(ask.spent) == 1


def test_what_passes_is_tried_again_and_uses_up_no_try(ask, model_server):
    model_server.mishap = in_turn(completion("no"), completion("no"), DROP)
    model_server.answers["Vote"] = {"yes": True}
    assert ask() == Vote(yes=True)
    assert len(ask.spent) == 4


def test_a_reset_past_the_time_limit_is_named(ask, model_server):
    model_server.mishap = lambda request: failure(429, retry_after=7200)
    with pytest.raises(Unavailable) as raised:
        ask(timeout=3600)
    assert "in 2 h 0 min" in raised.value.hint


def test_a_model_that_is_too_slow_has_given_no_bad_answer(ask, model_server):
    model_server.mishap = lambda request: time.sleep(1.5) or DROP
    with pytest.raises(Unavailable, match="no answer in 1 s"):
        ask(model_timeout=1)


def test_thinking_is_no_part_of_the_answer_and_the_prompt_has_the_schema(ask, model_server):
    model_server.answers["Vote"] = '<think>\n{"yes": true}? No.\n</think>\n\n{"yes": false}'
    assert ask() == Vote(yes=False)
    assert '"title": "Vote"' in model_server.prompts("Vote")[0]


LONG = "Is this one of the many lines in a long prompt?\n" * 1000


@pytest.mark.parametrize(
    ("counts", "is_refused"),
    [
        pytest.param([2050, 2050], True, id="cut to half of 4k"),
        pytest.param([8192, 8192], True, id="cut to a window that is nearly enough"),
        pytest.param([5002, 5002], True, id="cut to half of an odd window"),
        pytest.param([2050, 1], True, id="cut, and then cached"),
        pytest.param([2050, 12_020], False, id="a cache left out of the count"),
        pytest.param([8192, 8210], False, id="a window's size by chance"),
        pytest.param([12_000], False, id="whole"),
        pytest.param([100], False, id="a fixed count"),
        pytest.param([None], False, id="no count"),
    ],
)
def test_the_reply_to_a_prompt_that_was_cut_is_no_answer(ask, model_server, counts, is_refused):
    model_server.mishap = in_turn(*(completion('{"yes": true}', prompt_tokens=n) for n in counts))
    if is_refused:
        with pytest.raises(PromptTooLong, match="silently cut") as raised:
            ask(LONG)
        assert "OLLAMA_CONTEXT_LENGTH" in raised.value.hint
    else:
        assert ask(LONG) == Vote(yes=True)
    assert len(ask.spent) == len(counts)
