from genie_agent.matrix.mending import Mending, MissingKey, Sender

ADA = Sender("@ada:example.org", "curve")


def test_a_device_gets_one_new_session_an_hour_and_is_asked_for_its_latest_key():
    mending = Mending()
    for session in "abc":
        mending.note_missing(MissingKey("!room", session, ADA, 0))
    assert (mending.next_to_ask(), mending.next_broken()) == ([], [ADA])
    assert [key.session for key in mending.next_to_ask()] == ["c"]
    mending.note_broken(ADA)
    mending.note_missing(MissingKey("!room", "c", ADA, 1))
    assert not mending.has_work


def test_a_flood_is_bounded_and_a_failed_round_is_repeated():
    mending = Mending()
    for number in range(3000):
        mending.note_missing(MissingKey("!room", str(number), ADA._replace(key=str(number)), 0))
    broken, missing = mending.next_broken(), mending.next_to_ask()
    assert (len(mending.missing), len(broken), len(missing)) == (1000, 20, 20)
    mending.put_back(broken, missing)
    asked = []
    while mending.has_work:
        mending.next_broken()
        asked += mending.next_to_ask()
    assert len(asked) == 1000
