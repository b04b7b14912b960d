"""What a model cannot know from its training: the date, and so the current release."""

import re
from datetime import UTC, datetime

# As it stands in JSON.
SENTENCE = re.compile(r"\\nToday is [\d-]+\. The current NixOS release is [\d.]+")


def today(now: float) -> str:
    """NixOS is released at the end of May and of November."""
    day = datetime.fromtimestamp(now, UTC)
    year, month = (day.year - 1, 11) if day.month <= 5 else (day.year, 5 if day.month <= 11 else 11)
    return f"\nToday is {day:%F}. The current NixOS release is {year % 100}.{month:02}."
