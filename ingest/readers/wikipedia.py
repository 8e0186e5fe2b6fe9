"""Articles from Wikipedia's XML dumps and from WikiExtractor's output."""

import html
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from topicscope.ingest.readers import limits
from topicscope.ingest.readers.cleaning import BARE_BRACKET
from topicscope.ingest.readers.files import OpenFile
from topicscope.ingest.readers.records import ReadState, Record
from topicscope.warehouse.errors import TopicscopeError

DOC_TAG = re.compile(r'<doc id="([^"]*)"(?:.* title="(.*)")?.*>')
EXTRACTED_KEYS = {"id", "url", "title", "text"}  # Newer versions add revid.
HIDDEN_BRACKET = "\uffff"  # XML cannot hold this character, so no article does.


def read_dump(file: OpenFile, reading: ReadState) -> Iterator[Record]:
    """The latest text of each article, without its markup."""
    from gensim.corpora.wikicorpus import filter_wiki

    reading.layouts["Wikipedia dump"] += 1
    for page in _pages(file):
        text = page.findtext("{*}revision/{*}text") or ""
        if page.findtext("{*}ns", "0").strip() != "0":
            yield Record(None, skipped_as="not an article")
        elif page.find("{*}redirect") is not None or text.lstrip()[:9].upper() == "#REDIRECT":
            yield Record(None, skipped_as="redirect")
        else:
            # gensim would drop everything from a less-than sign to the next >.
            text = BARE_BRACKET.sub(HIDDEN_BRACKET, text).replace("&lt;", HIDDEN_BRACKET)
            yield Record(
                filter_wiki(text).replace(HIDDEN_BRACKET, "<").strip(), page.findtext("{*}id")
            )


def read_extracted(file: OpenFile, reading: ReadState) -> Iterator[Record]:
    """The articles in WikiExtractor's <doc> blocks. Without the title line, they equal its JSON."""
    reading.layouts["WikiExtractor output"] += 1
    tag = None
    lines: list[str] = []
    for line in file.lines():
        if tag is None:
            tag = DOC_TAG.fullmatch(line.strip())
        elif line.strip() == "</doc>":
            has_title = lines and html.unescape(lines[0].strip()) == html.unescape(tag[2] or "")
            yield Record(
                html.unescape("\n".join(lines[1:] if has_title else lines)).strip(), tag[1]
            )
            tag, lines = None, []
        else:
            lines.append(line)
    if tag is not None:
        raise TopicscopeError(f"{file.path} is cut short: article {tag[1]} has no </doc>.")


def unescape_extracted(item: Any) -> Any:
    """A JSON value as it is or, if it is WikiExtractor's, without that tool's escapes of HTML."""
    is_extracted = isinstance(item, dict) and item.keys() - {"revid"} == EXTRACTED_KEYS
    if is_extracted and isinstance(item["text"], str):
        return {**item, "text": html.unescape(item["text"])}
    return item


def _pages(file: OpenFile) -> Iterator[Element]:
    """Each <page> with its last revision only. No other is kept in memory."""
    if "<!DOCTYPE" in file.opening[:4096]:
        raise TopicscopeError(f"{file.path} declares a document type, as no Wikipedia dump does.")
    parser: Any = XMLPullParser(["start", "end"])
    open_elements: list[Element] = []
    unbroken = 0
    try:
        for chunk in file.chunks():
            parser.feed(chunk)
            unbroken += len(chunk)
            if unbroken > 2 * limits.MAX_DOCUMENT_CHARACTERS:
                raise limits.too_long(f"A page of {file.path}")
            for event, element in parser.read_events():
                unbroken = 0
                if event == "start":
                    open_elements.append(element)
                    if len(open_elements) > limits.MAX_NESTING:
                        raise limits.too_deep(str(file.path))
                    continue
                open_elements.pop()
                name = element.tag.rpartition("}")[2]
                if name == "revision" and open_elements:
                    for older in open_elements[-1].findall(element.tag)[:-1]:
                        open_elements[-1].remove(older)
                elif name == "page" and open_elements:
                    yield element
                    open_elements[-1].remove(element)
        parser.close()
    except ParseError as error:
        raise TopicscopeError(f"{file.path} is damaged or cut short: {error}.") from error
