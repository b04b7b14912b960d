import pytest

from genie_agent.wire import policy


@pytest.fixture
def inbox(genie):
    async def inbox():
        read = await genie.client.call(policy.ReadInbox(), policy.Inbox)
        return [message.text for message in read.messages]

    return inbox
