"""Editing XML in place, so that comments, order, quotes and layout stay as they were."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

_START_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")
_ATTRIBUTE = re.compile(rb"""\s([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_LINE_START = re.compile(rb"\r?\n[ \t]*\Z")
_LONGEST_INDENT = 200


@dataclass
class Element:
    """Where one element lies, in bytes: `start` of its start tag, and `close` of its end tag."""

    tag: str
    attributes: dict[str, str]
    start: int
    close: int = 0
    children: list["Element"] = field(default_factory=list)

    def find(self, tag: str) -> "Element | None":
        """The first child called `tag`."""
        return next((child for child in self.children if child.tag == tag), None)


Change = dict[str, "str | Change"]
"""Attributes to set, as text, and children to change or add, as further changes."""


class XmlText:
    """Well-formed XML, and the changes to make to it."""

    def __init__(self, text: str) -> None:
        self._data = text.encode()
        self._edits: list[tuple[int, int, bytes]] = []
        self.root = _parse(self._data)

    def change(self, element: Element, change: Change) -> None:
        """Apply `change`, whose values need no escaping. Change each element only once."""
        missing: Change = {}
        for name, value in change.items():
            if isinstance(value, str):
                self._set(element, name, value)
            elif (child := element.find(name)) is not None:
                self.change(child, value)
            else:
                missing[name] = value
        if missing:
            self._append(element, missing)

    def text(self) -> str:
        """The document with all changes."""
        pieces, done = [], 0
        for start, end, replacement in sorted(self._edits, key=lambda edit: edit[0]):
            pieces += [self._data[done:start], replacement]
            done = end
        return b"".join([*pieces, self._data[done:]]).decode()

    def _set(self, element: Element, name: str, value: str) -> None:
        end = element.start + 1 + len(element.tag.encode())
        for found in _ATTRIBUTE.finditer(self._data, element.start, self._tag_end(element)):
            if found[1] == name.encode():
                self._edits.append((found.start(2) + 1, found.end(2) - 1, value.encode()))
                return
            end = found.end()
        self._edits.append((end, end, f' {name}="{value}"'.encode()))

    def _append(self, element: Element, children: Change) -> None:
        own = self._line_start(element.start)
        inner = self._line_start(element.children[-1].start) if element.children else ""
        inner = inner or (own and own + "  ")
        added = _children(children, inner, inner.removeprefix(own) if own else "")
        end = self._tag_end(element)
        if self._data[end - 2 : end] == b"/>":
            self._edits.append((end - 2, end, f">{added}{own}</{element.tag}>".encode()))
        else:
            place = element.close - len(self._line_start(element.close))
            self._edits.append((place, place, added.encode()))

    def _tag_end(self, element: Element) -> int:
        found = _START_TAG.match(self._data, element.start)
        assert found is not None
        return found.end()

    def _line_start(self, place: int) -> str:
        """The line break and indentation before `place`; nothing if it does not begin a line."""
        found = _LINE_START.search(self._data, max(place - _LONGEST_INDENT, 0), place)
        return found[0].decode() if found else ""


def _children(change: Change, line_start: str, step: str) -> str:
    text = ""
    for tag, content in change.items():
        if isinstance(content, dict):
            values = "".join(f' {k}="{v}"' for k, v in content.items() if isinstance(v, str))
            inside = _children(content, line_start + step, step)
            ending = f">{inside}{line_start}</{tag}>" if inside else "/>"
            text += f"{line_start}<{tag}{values}{ending}"
    return text


def _parse(data: bytes) -> Element:
    parser, stack = expat.ParserCreate("utf-8"), [Element("", {}, 0)]
    # Editors put blank lines or comments before the declaration, which URDF readers forgive.
    blanked = re.sub(rb"<\?xml\s[^>]*\?>", lambda found: b" " * len(found[0]), data, count=1)

    def enter(tag: str, attributes: dict[str, str]) -> None:
        stack[-1].children.append(element := Element(tag, attributes, parser.CurrentByteIndex))
        stack.append(element)

    def leave(_: str) -> None:
        stack.pop().close = parser.CurrentByteIndex

    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.Parse(blanked.rstrip(b"\0\x1a"), True)
    return stack[0].children[0]
