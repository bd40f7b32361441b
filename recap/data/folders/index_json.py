"""Indexes in JSON and JSON Lines."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from recap.data.folders.index import LINE, Index, Row, Span, names_an_image

_BETWEEN = re.compile(r"[^ \t\r\n,:]")
_decode = json.JSONDecoder().raw_decode


class _JsonFamily(Index):
    def _add_record(self, record: Any, place: Any, where: str) -> None:
        if not isinstance(record, dict):
            self._reject(where, "not a JSON object", record)
        elif self.rows or self._choose_fields(record):
            if self.caption_field in record:
                self._add_row(record.get(self.name_field), record[self.caption_field], place, where)
            else:
                self._reject(where, f"no {self.caption_field!r}", record.get(self.name_field))

    @cached_property
    def _escapes(self) -> bool:
        return self.text.isascii() and "\\u" in self.text

    def _dumps(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=self._escapes)

    def _spelled(self, row: Row, caption: str) -> str:
        return self._dumps(_like(row.value, caption))

    def _record(self, name: str, caption: str) -> dict[str | None, Any]:
        return {self.name_field: name, self.caption_field: _like(self.rows[0].value, caption)}


class JsonLinesIndex(_JsonFamily):
    def _parse(self) -> None:
        for number, line in enumerate(LINE.finditer(self.text), 1):
            if line[0].isspace():
                continue
            try:
                record = json.loads(line[0])
            except (ValueError, RecursionError):
                record = line[0]
            self._add_record(record, line.start(), f"line {number}")
            if number > 100 and not self.rows:
                return

    def _span(self, row: Row) -> Span:
        return _members(self.text, row.place)[self.caption_field]

    def _addition(self, added: Mapping[str, str]) -> tuple[int, str]:
        return self._after_last_line(self._dumps(self._record(*item)) for item in added.items())


class JsonIndex(_JsonFamily):
    """{file: caption}, {file: [captions]}, {file: {"caption": ...}}, or a list of records."""

    def _parse(self) -> None:
        document = json.loads(self.text)
        self._keyed = isinstance(document, dict)
        if isinstance(document, list):
            for number, record in enumerate(document):
                self._add_record(record, (number, True), f"item {number + 1}")
        elif self._keyed:
            by_file_name = 2 * sum(map(names_an_image, document)) > len(document)
            for name, value in document.items():
                if by_file_name and "." not in name:
                    continue  # a remark among the captions
                if nested := isinstance(value, dict):
                    if not self.caption_field:
                        self._choose_fields(value)
                    value = value.get(self.caption_field, False)
                self._add_row(name, value, (name, nested), repr(name))

    @cached_property
    def _top(self) -> dict[Any, Span]:
        return _members(self.text, 0)

    def _span(self, row: Row) -> Span:
        member, nested = row.place
        span = self._top[member]
        return _members(self.text, span[0])[self.caption_field] if nested else span

    def _addition(self, added: Mapping[str, str]) -> tuple[int, str]:
        opened = self.text.lstrip()[1:]
        gap = opened[: len(opened) - len(opened.lstrip())] or " "
        items = "".join(f",{gap}{self._item(*item)}" for item in added.items())
        return max(end for _, end in self._top.values()), items

    def _item(self, name: str, caption: str) -> str:
        if not self._keyed:
            return self._dumps(self._record(name, caption))
        value: Any = _like(self.rows[0].value, caption)
        nested = self.rows[0].place[1]
        return self._dumps({name: {self.caption_field: value} if nested else value})[1:-1]


def _like(model: Any, caption: str) -> str | list[str]:
    return caption.split("\n") if isinstance(model, list) else caption


def _members(text: str, start: int) -> dict[Any, Span]:
    """The span of each value, by key or position, in the valid container that follows `start`."""

    def next_token(position: int) -> int:
        found = _BETWEEN.search(text, position)
        return found.start() if found else len(text)

    position = next_token(start)
    keyed = text[position] == "{"
    spans: dict[Any, Span] = {}
    position = next_token(position + 1)
    while text[position] not in "}]":
        key: Any = len(spans)
        if keyed:
            key, position = _decode(text, position)
            position = next_token(position)
        end = _decode(text, position)[1]
        spans[key] = (position, end)
        position = next_token(end)
    return spans
