"""Tells from a reply's count of input tokens that a server has silently cut the prompt.

Ollama cuts a prompt that does not fit to half of the context window, and older versions to all of
it. It and llama.cpp count cached tokens too, but some of Ollama's releases did not, and we have no
model's tokenizer. So a count only raises a doubt. The same prompt with more words in front, which
no cache holds, settles it: the count grows unless the prompt is cut.
"""

import re

PADDING = "(This line only tests whether the whole of this message reaches you. Ignore it.)\n\n"
# Half of the smallest window in use. A lower count is a stand-in's, or leaves a cache out.
SMALLEST_CUT = 1024
# Ollama also keeps the first few tokens.
_KEPT_TOKENS = 8
_ABOUT_A_TOKEN = re.compile(r"[A-Za-z]{1,10}|\d{1,3}|[^\sA-Za-z\d]{1,3}")


def may_be_cut(prompt: str, counted: int) -> bool:
    if counted < SMALLEST_CUT:
        return False
    expected = _expected_tokens(prompt)
    power_of_two = 1 << ((counted + 1).bit_length() - 1)
    is_a_windows_size = counted - power_of_two <= _KEPT_TOKENS and counted < 2 * expected
    return is_a_windows_size or _is_far_too_few(counted, expected)


def is_cut(prompt: str, counted: int, counted_with_padding: int) -> bool:
    """For a doubtful count. A CLI's count may also fall because it needed fewer requests."""
    if 0 < counted_with_padding < counted:
        return _is_far_too_few(counted_with_padding, _expected_tokens(prompt))
    return counted_with_padding == counted


def _expected_tokens(prompt: str) -> int:
    return sum(1 for _ in _ABOUT_A_TOKEN.finditer(prompt))


def _is_far_too_few(counted: int, expected: int) -> bool:
    return counted < 0.65 * expected
