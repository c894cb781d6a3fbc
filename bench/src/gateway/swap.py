"""Has mitmproxy swap the placeholder, and stream large answers. It neither scrubs nor audits."""

import os
from typing import Any


def requestheaders(flow: Any) -> None:
    headers = flow.request.headers
    headers["authorization"] = headers["authorization"].replace("placeholder", os.environ["REAL_KEY"])


def responseheaders(flow: Any) -> None:
    flow.response.stream = flow.request.path != "/small"
