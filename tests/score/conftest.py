import json

import pytest

from genie_agent.score.tasks import load_tasks
from support.model import replies, says


@pytest.fixture(scope="session")
def tasks():
    return {task.name: task for task in load_tasks()}


@pytest.fixture
def patching(model, tasks):
    """Makes the model answer each task with the edits that `choose` gives for it."""

    def script(choose, **draft):
        def act(request):
            asked = request.body["messages"][1]["content"]
            task = next(task for task in tasks.values() if task.question in asked)
            edits = choose(task)
            if edits and not any(m["role"] == "tool" for m in request.body["messages"]):
                made = [
                    {"function": {"name": "edit", "arguments": json.dumps(dict(edit))}}
                    for edit in edits
                ]
                reply = says(None, "tool_calls", tool_calls=made)
            else:
                reply = replies(**draft)
            return reply | {"usage": {"total_tokens": 2000}}

        model.defaults["tier1"] = act

    return script
