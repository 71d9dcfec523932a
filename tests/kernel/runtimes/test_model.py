import asyncio

import pytest

from ouroboros.kernel.runtimes.budget import Meter
from ouroboros.kernel.runtimes.contract import Unavailable
from ouroboros.kernel.runtimes.model import Answer, NoUsableAnswer, create_model
from ouroboros.kernel.runtimes.usage import Usage
from ouroboros.kernel.settings import Settings


class Vote(Answer):
    yes: bool


@pytest.fixture
def ask(model_server, monkeypatch):
    for name, value in model_server.openai_env.items():
        monkeypatch.setenv(name, value)
    model = create_model(Settings(llm_backend="openai", model="scripted"))

    async def note(_criteria, usage):
        asking.spent.append(usage)

    model = Meter(Settings(), Usage, note).metered(model)

    def asking():
        return asyncio.run(model.ask("Well?", Vote))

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
