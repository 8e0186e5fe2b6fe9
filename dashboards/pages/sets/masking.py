"""Hiding contact details in text that is to be handed on. Names cannot be told from other words."""

import regex

DASH = r"\-\u2010-\u2015"
DATE = rf"""
    (?: (?:19|20)\d\d [./-] \d\d? [./-] \d\d?
      | \d\d? [./-] \d\d? [./-] (?:19|20)\d\d
      | (?:1\d|20)\d\d \s? [{DASH}] \s? (?:1\d|20)\d\d
    ) (?! [.{DASH}]? \d )
"""
STREET = """
    (?i: street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|court|ct|place|pl|square|sq
       | terrace|crescent|close|way|gardens|highway|hwy|parkway )
"""
MASKS = {
    "[e-mail]": r"(?<![\w.+%'-]) [\w.+%'-]++ @ [\w-]++ (?: \.[\w-]++ )*",
    "[link]": r"(?i) \b (?: https?:// | www\. ) \S*[^\s.,;:!?)]",
    # Seven digits or more, however they are grouped, unless they are a date or a span of years.
    "[number]": rf"{DATE} (*SKIP)(*FAIL) | \+? \(? \d (?: [\s()./{DASH}]{{0,3}} \d ){{6,}}",
    "[address]": rf"""
        \b \d{{1,5}} [a-zA-Z]? ,? \s (?: (?: \p{{Lu}}[\w.'-]* | \d+(?:st|nd|rd|th) ) \s ){{1,3}}
            {STREET} \b
        | \b \d{{1,5}} ,? \s (?i: rue|avenue|boulevard ) (?: \s\p{{Ll}}{{2,3}} ){{0,2}}
            (?: \s\p{{Lu}}[\w'-]* )+
        | \b \p{{Lu}}[\w-]*? \s? (?i: straße|strasse|str\.|weg|gasse|platz|straat ) \s \d{{1,4}} \b
        | \b (?: Calle|Via|Rua|Avenida ) (?: \s\p{{L}}+ ){{1,3}} ,? \s \d{{1,4}} \b
        | \b [A-Z]{{1,2}} \d [A-Z\d]? \s \d [A-Z]{{2}} \b
    """,
}
PATTERNS = {mask: regex.compile(pattern, regex.VERBOSE) for mask, pattern in MASKS.items()}


def masked(text: str) -> str:
    """The text without e-mail addresses, links, long numbers and the usual street addresses."""
    for mask, pattern in PATTERNS.items():
        text = pattern.sub(mask, text)
    return text
