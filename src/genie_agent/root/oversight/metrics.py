"""Prometheus metrics on loopback. They are read off the ledger, so no turn knows of them."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server

from genie_agent.config.locate import ConfigError
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.store import Ledger

_BUCKETS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 180, 600)


class Metrics:
    def __init__(self, ledger: Ledger, port: int) -> None:
        registry = CollectorRegistry()

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"genie_{name}", about, labels, registry=registry)

        self._ledger = ledger
        self._verdicts = counter("verdicts", "Guard verdicts", "guard", "verdict")
        self._denials = counter("policy_denials", "Policy refusals", "point", "rule")
        self._tokens = counter("tokens", "Tier 1's tokens")
        self._escalations = counter("escalations", "Escalations", "tier", "reason")
        self._posts = counter("posts", "Posts", "kind")
        self._stages = Histogram(
            "genie_stage_seconds", "Latency", ["stage"], registry=registry, buckets=_BUCKETS
        )
        self._unanswered = Gauge(
            "genie_unanswered_messages", "Messages in flight", registry=registry
        )
        self._last_step: dict[int | None, float] = {}
        try:
            self._server, _ = start_http_server(port, "127.0.0.1", registry)
        except OSError as error:
            raise ConfigError(f"metrics.port: {error.strerror}. Choose another port.") from None

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def count(self, record: Record[Event]) -> None:
        match event := record.event:
            case events.TurnStarted():
                self._last_step[record.turn] = record.at
            case events.TurnCancelled() | events.TurnEnded():
                self._last_step.pop(record.turn, None)
            case events.MessageAdmitted(verdict="skipped"):
                self._lap(record, None)
            case events.MessageAdmitted() | events.MessageRejected():
                self._verdicts.labels("in", getattr(event, "verdict", "reject")).inc()
                self._lap(record, "guard_in")
            case events.PieceScreened():
                self._verdicts.labels("piece", "allow" if event.allowed else "reject").inc()
            case events.StepTaken():
                self._lap(record, f"tool_{event.tool}")
            case events.ModelCalled():
                self._tokens.inc(event.tokens)
                self._lap(record, "model")
            case events.PolicyDecided():
                self._decided(record, event)
            case events.Escalated():
                self._escalations.labels(event.tier, event.reason).inc()
            case events.ExpertReplied():
                self._since(event.wait, record, "expert")
            case events.Delivered():
                self._since(event.post, record, "delivery")
            case events.Posted():
                self._posts.labels(event.kind).inc()
                if event.ends_turn:
                    self._last_step.pop(record.turn, None)
                if event.ends_turn and event.kind == "answer" and record.turn:
                    self._since(record.turn, record, "turn")
        if isinstance(
            event, events.Arrival | events.Posted | events.TurnCancelled | events.TurnEnded
        ):
            self._unanswered.set(sum(self._ledger.views.pending_by_thread().values()))

    def _decided(self, record: Record[Event], decision: events.PolicyDecided) -> None:
        if decision.point == "outbound" and decision.facts["verdict"] != "skipped":
            self._verdicts.labels("out", decision.facts["verdict"]).inc()
            self._lap(record, "guard_out")
        elif decision.effect == "deny":
            self._denials.labels(decision.point, decision.rule).inc()

    def _lap(self, record: Record[Event], stage: str | None) -> None:
        """A turn's stages follow each other, so each lasts from the end of the one before."""
        if before := self._last_step.get(record.turn):
            self._last_step[record.turn] = record.at
            if stage:
                self._stages.labels(stage).observe(record.at - before)

    def _since(self, position: int, record: Record[Event], stage: str) -> None:
        self._stages.labels(stage).observe(record.at - self._ledger.at(position, Event).at)
