import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/guide/design.md"


def test_the_page_runs_and_what_it_says_is_so():
    page = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(block, page)
    screening, theirs, ours, forms, fit, shorter = (
        page[name].to_dict() for name in ("screening", "theirs", "ours", "forms", "fit", "shorter")
    )
    assert [domain["failed_at"] for domain in screening["domains"]] == [None, "binary", "size", "separable"]
    assert page["model"] == {"rule": "dina"}
    assert theirs["accuracy"]["mean"] == pytest.approx(0.8878213, abs=5e-8)
    assert ours["accuracy"]["mean"] == pytest.approx(0.9215437, abs=5e-8)
    assert (1 - ours["accuracy"]["mean"]) / (1 - theirs["accuracy"]["mean"]) < 0.7
    assert [form["students"] for form in forms["forms"]] == [110] * 4
    assert [each["item"] for each in forms["disagreements"]] == ["i07", "i12"]
    assert fit["persons"] == 397
    for item in fit["items"]:
        assert abs(item["guess"] - page["parameters"]["guess"][item["name"]]) < 3.5 * item["guess_se"]
    assert {"i01", "i02", "i08"} <= {item["name"] for item in fit["items"] if "high_guess" in item["flags"]}
    assert shorter["length"] == 14
    assert "i08" not in shorter["q_matrix"]["items"]
