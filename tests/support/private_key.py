"""A made-up key, whose middle lines do not show by themselves what they are."""

import base64
import random

KEY_LINES = [base64.b64encode(random.Random(n).randbytes(48), b"ab").decode() for n in range(12)]
KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----\n"])
