"""Any proposals at all, against the real ledger, among expiries, reloads and restarts."""

import asyncio
import contextlib
import tempfile
from pathlib import Path
from types import SimpleNamespace

from hypothesis import settings as run_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from genie_agent.config.schema import Config
from genie_agent.core.overlay import Layer, Overlay, Target
from genie_agent.core.redactor import Redactor
from genie_agent.root.ledger.events import ChangeProposed
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.oversight import changes
from genie_agent.root.policy import settings
from genie_agent.root.posts.outbound import Outbound
from genie_agent.wire.envelope import Refused
from genie_agent.wire.policy import DecideChange
from support.site import FRIEND, STRANGER

ALIAS, OTHER = "@alias:example.org", "@other:example.org"
ROOM, LONGEST_S = "#nix:example.org", 100
CHANGES = st.one_of(
    st.tuples(
        st.sampled_from([Target("questions", id) for id in (OTHER, STRANGER, ALIAS, FRIEND)]),
        st.integers(1, 14),
    ),
    st.tuples(st.just(settings.THRESHOLD), st.sampled_from([0, 0.5, 0.8, 1])),
    st.tuples(st.just(Target("tool", ROOM, "eval")), st.integers(0, 1)),
)
SELDOM = st.sampled_from([False, False, False, True])


def configuration(questions=10, threshold=0.8, tightening_s=LONGEST_S, promoted=False):
    return Config.model_validate(
        {
            "state_dir": "/unused",
            "runtime_dir": "/unused",
            "trusted_mxids": [FRIEND, *([STRANGER] if promoted else [])],
            "people": {"a": {"ids": [STRANGER, ALIAS]}, "b": {"ids": [FRIEND], "questions": 9}},
            "limits": {"public_questions": questions},
            "experts": {"below_confidence": threshold},
            "governor": {"tightening_s": tightening_s},
        }
    )


class Governed(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.now, self.approved = tempfile.TemporaryDirectory(), 1000.0, set()
        self.config = configuration()
        self.start()

    def start(self):
        self.ledger = Ledger(Path(self.folder.name), Redactor(), lambda: self.now)
        self.in_force = settings.Settings(self.config, self.ledger)
        outbound = Outbound(Redactor(), None, owner_is_reachable=False)
        self.changer = changes.PolicyChanger(self.in_force, self.ledger, outbound)

    def teardown(self):
        self.ledger.close()
        self.folder.cleanup()

    def enforced(self, overlay=None, later_s=0):
        """As inbound, the tools and escalation read them."""
        config, overlay = self.in_force.config, overlay or self.in_force.overlay
        ledger = SimpleNamespace(clock=lambda: self.now + later_s, read=lambda *_: [])
        in_force = settings.Settings(config, ledger)
        in_force.overlay = overlay
        people = [config.profile(sender) for sender in (STRANGER, FRIEND, OTHER)]
        return SimpleNamespace(
            limits=[in_force.questions(each) or float("inf") for each in people],
            withdrawn=[in_force.withdrawn_tools(each, ROOM) for each in people],
            threshold=in_force.in_force(settings.THRESHOLD),
        )

    def future(self):
        return [self.enforced(later_s=seconds) for seconds in range(0, LONGEST_S + 20, 10)]

    def owners_alone(self):
        layers = tuple(each for each in self.in_force.overlay.layers if each.id in self.approved)
        return self.enforced(Overlay(layers))

    def proposed(self):
        return [
            each.position for each in self.ledger.read(settings.GOVERNORS_THREAD, ChangeProposed)
        ]

    @initialize(limits=st.lists(st.integers(3, 9), min_size=1, max_size=2))
    def begin_with_tightenings(self, limits):
        for limit in limits:
            self.propose((Target("questions", OTHER), limit), False, False)

    @rule(change=CHANGES, from_reactions=SELDOM, provokable=SELDOM)
    def propose(self, change, from_reactions, provokable):
        before = self.future()
        self.changer.propose(changes.Proposal(*change, "", "", from_reactions, provokable))
        for then, now in zip(before, self.future(), strict=True):
            assert_no_looser(now, then)
            assert now == then or not (from_reactions or provokable)

    @rule(seconds=st.integers(1, LONGEST_S))
    def wait(self, seconds):
        self.now += seconds

    @rule(
        questions=st.sampled_from([2, 4, 10, 12]),
        threshold=st.sampled_from([0.5, 0.8]),
        tightening_s=st.sampled_from([10, 50, LONGEST_S]),
        promoted=SELDOM,
    )
    def reload(self, **values):
        self.config = self.in_force.config = configuration(**values)

    @rule()
    def restart(self):
        before = self.future()
        self.ledger.close()
        self.start()
        assert self.future() == before

    @precondition(proposed)
    @rule(data=st.data(), decision=st.sampled_from(["approve", "approve", "revert"]))
    def owner_decides(self, data, decision):
        id = data.draw(st.sampled_from(self.proposed()))
        waited = any(wait.position == id + 1 for wait in self.ledger.views.open_waits())
        with contextlib.suppress(Refused):
            asyncio.run(self.changer.decide(DecideChange(change=id, decision=decision)))
        self.approved |= {id} if waited and decision == "approve" else set()

    @invariant()
    def nothing_is_looser_than_the_owner_made_it(self):
        assert_no_looser(self.enforced(), self.owners_alone())

    @invariant()
    def what_applied_itself_expires(self):
        assert self.enforced(later_s=LONGEST_S) == self.owners_alone()

    @invariant()
    def a_trusted_sender_is_untouched(self):
        assert (self.enforced().limits[1], self.enforced().withdrawn[1]) == (9, set())


def assert_no_looser(these, those):
    assert all(this <= that for this, that in zip(these.limits, those.limits, strict=True))
    assert all(this >= that for this, that in zip(these.withdrawn, those.withdrawn, strict=True))
    assert these.threshold == those.threshold


TestGoverned = Governed.TestCase
TestGoverned.settings = run_settings(max_examples=25, stateful_step_count=30)


def test_an_edit_to_the_configuration_outranks_an_approved_loosening():
    overlay = Overlay((Layer(1, settings.THRESHOLD, 0.9, None, replaces=0.8),))
    assert [overlay.value(settings.THRESHOLD, each, 0) for each in (0.8, 0.6)] == [0.9, 0.6]
