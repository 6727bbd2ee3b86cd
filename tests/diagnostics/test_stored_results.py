"""Results that were stored before there were verdicts still load, and their pages claim no more than they hold."""

import pytest

import cogdx
from benchmarks import diagnostic_cases as cases
from cogdx import reports

ADDED = {"power", "detectable", "undecided"}


def without_added_fields(value):
    if isinstance(value, dict):
        return {key: without_added_fields(each) for key, each in value.items() if key not in ADDED}
    return [without_added_fields(each) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize(("kind", "words"), [("validate", "again"), ("dif", "again"), ("select", "Rules:")])
def test_an_earlier_result_loads_and_renders(kind, words):
    result = getattr(cogdx, kind)(**cases.shifted("0/1", 1, share=0).request(read={"group": "group"}))
    stored = result.kind.load_result(
        without_added_fields({key: each for key, each in result.to_dict().items() if key != "verdict"})
    )
    page = reports.render(result.kind, stored)
    assert all(result.kind.tables(stored).values())
    assert words in page and "The data support" not in page and "No item was found" not in page
