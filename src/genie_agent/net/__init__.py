"""HTTP for the model client, Matrix and the web, on httpx, and the one backoff."""

import sys

# httpx loads its command line wherever click is installed, which would cost each daemon 3 MiB.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
