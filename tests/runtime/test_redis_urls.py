import pytest

from coview.core.errors import InputError
from coview.runtime.redis.primary import Primary
from coview.runtime.settings import RedisSettings


@pytest.mark.parametrize(
    "rest",
    [
        ":a@sesame/b@127.0.0.1",
        ":a@sesame#b@127.0.0.1",
        ":sesame/b@127.0.0.1",
        ":123?sesame@127.0.0.1",
        "127.0.0.1?passwd=sesame",
    ],
)
def test_a_misplaced_password_is_refused_without_being_shown(rest):
    with pytest.raises(InputError, match="percent-encode") as refusal:
        Primary(RedisSettings(redis=f"redis://{rest}"), print)
    assert "sesame" not in str(refusal.value)


def test_an_encoded_password_arrives_whole():
    primary = Primary(RedisSettings(redis="redis://:a@b%2Fc@127.0.0.1/0"), print)
    assert primary.connection().password == "a@b/c"
