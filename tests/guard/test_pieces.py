from hypothesis import given
from hypothesis import strategies as st

from genie_agent.guard.pieces import OVERLAP, overlapping_pieces


@given(st.sampled_from("aé€😀"), st.integers(0, 3000), st.integers(0, 3000), st.integers(500, 2000))
def test_any_short_run_is_whole_in_some_piece(filler, before, after, size):
    run = "<" + "😀" * (OVERLAP // 4 - 1) + ">"
    pieces = overlapping_pieces(filler * before + run + filler * after, size)
    assert any(run in piece for piece in pieces)
    assert max(len(piece.encode()) for piece in pieces) <= size


def test_text_that_fits_stays_whole():
    assert overlapping_pieces("x" * 1000, 1000) == ["x" * 1000]
