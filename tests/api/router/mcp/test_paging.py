"""Lists that are longer than a page."""

import pytest

from skillyard_core import limits
from tests.formats.projects import skill_md

MORE_FILES = {f"skills/{name}/SKILL.md": skill_md(name) for name in ("plan", "review")}


@pytest.mark.parametrize("field", ["tools", "prompts", "resources", "skills"])
def test_pages_hold_every_item_once_and_an_empty_cursor_starts(wire, monkeypatch, field):
    whole = wire.result(f"{field}/list")
    monkeypatch.setattr(limits, "MAX_PAGE_ITEMS", 1)

    pages = [wire.result(f"{field}/list", cursor="")]
    while "nextCursor" in pages[-1]:
        pages.append(wire.result(f"{field}/list", cursor=pages[-1]["nextCursor"]))

    assert (len(pages) > 1, "nextCursor" in whole) == (True, False)
    assert [item for page in pages for item in page[field]] == whole[field]


@pytest.mark.parametrize("cursor", ["nonsense", 7])
def test_a_cursor_that_no_list_gave_out_is_refused(wire, cursor):
    assert wire.error("tools/list", cursor=cursor) == (200, -32602)
