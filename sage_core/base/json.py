"""JSON whose shape is not sage's to say. What sage defines is typed in `protocol`."""

from typing import Any

Json = dict[str, Any]
