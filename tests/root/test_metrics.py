import asyncio
import socket

import httpx
from prometheus_client.parser import text_string_to_metric_families

from support.model import verdict
from support.site import STRANGER


async def test_metrics_count_verdicts_tokens_and_stages(genie, model):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    await genie.start(metrics={"port": port})
    await genie.ask(sender=STRANGER)
    model.script("verdict_in", verdict("reject", reason="no"))
    await genie.ask(sender=STRANGER)
    page = await asyncio.to_thread(httpx.get, f"http://127.0.0.1:{port}/metrics", trust_env=False)
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(page.text)
        for sample in family.samples
    }
    for labels in (("in", "allow"), ("in", "reject"), ("out", "pass")):
        assert values["genie_verdicts_total", *labels] == 1
    for stage in ("model", "tool_recall", "guard_out", "turn"):
        assert values["genie_stage_seconds_count", stage] == 1
    assert values["genie_tokens_total",] > 0
    assert values["genie_unanswered_messages",] == 0
