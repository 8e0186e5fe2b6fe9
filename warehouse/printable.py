"""Text made safe to show, on a terminal or a page."""

import re

# Characters that a terminal obeys, or that reorder the text around them.
CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters as escapes, such as \\x1b, except those in `keep`."""

    def spelled(found: re.Match[str]) -> str:
        return found[0] if found[0] in keep else found[0].encode("unicode_escape").decode()

    return CONTROLS.sub(spelled, text)
