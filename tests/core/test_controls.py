import pytest

from genie_agent.core.controls import read_control


@pytest.mark.parametrize(
    ("text", "control"),
    [
        ("✅", "done"),
        (" ✅\ufe0f\n", "done"),
        ("!Done, thanks", "done"),
        ("🔎", "deeper"),
        ("!HELP", "help"),
        ("✅ builds now, but the service fails", None),
        ("!doner", None),
        ("please !stop", None),
        ("!true && false is what?", None),
        ("", None),
    ],
)
def test_controls_are_read_as_people_type_them(text, control):
    assert read_control(text) == control
