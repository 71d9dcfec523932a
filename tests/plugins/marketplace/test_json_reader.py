import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ouroboros.plugins.marketplace.json_reader import JsonReader

values = st.integers(-99, 99_999) | st.text(max_size=2) | st.lists(st.booleans(), max_size=1)


def read(text, longest):
    reader = JsonReader(io.StringIO(text), longest)
    document = {key: reader.value() for key in reader.members()}
    reader.end()
    return document


@given(st.dictionaries(st.text(max_size=2), values), st.sampled_from([None, 0, 2]))
def test_it_reads_what_json_reads_wherever_its_window_ends(document, indent):
    assert read(json.dumps(document, indent=indent), longest=26) == document


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{", '{"a"}', '{"a":1,}', '{"a":1 "b":2}', "{1:2}", "{} x", '{"a":"12345678901"}'],
)
def test_what_is_no_object_or_too_long_is_an_error(text):
    with pytest.raises(ValueError):
        read(text, longest=10)
