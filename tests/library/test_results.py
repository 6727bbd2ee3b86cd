"""Results are frozen, pickle, and show themselves in a notebook."""

import pickle
import re
import subprocess
import sys
from collections.abc import Mapping
from io import BytesIO

import msgspec
import pytest
from matplotlib.figure import Figure

import cogdx
from cogdx import reports
from cogdx.common.records import Record
from cogdx.jobs.kinds import KINDS


def check_frozen(value):
    if isinstance(value, Record):
        with pytest.raises(AttributeError):
            setattr(value, value.__struct_fields__[0], None)
        inner = msgspec.structs.astuple(value)
    elif isinstance(value, Mapping):
        with pytest.raises(TypeError):
            value["new"] = 1
        with pytest.raises(TypeError):
            value.clear()
        inner = value.values()
    else:
        assert type(value) in (tuple, str, int, float, bool, type(None), msgspec.UnsetType)
        inner = value if isinstance(value, tuple) else ()
    for each in inner:
        check_frozen(each)


def empty(value):
    """Clear every list and dictionary that can be cleared."""
    if type(value) in (list, dict):
        for each in value.values() if isinstance(value, dict) else value:
            empty(each)
        value.clear()


def test_a_result_is_frozen_throughout(result):
    assert isinstance(result.result, result.kind.result)
    check_frozen(result.result)


def test_a_result_is_what_its_json_loads_as(result):
    assert result.kind.load_result(result.to_dict()) == result.result


def test_changing_a_copy_leaves_the_result_as_it_was(result):
    def snapshot():
        return msgspec.json.encode(result.to_dict()), {name: table.to_csv() for name, table in result.tables.items()}

    before = snapshot()
    empty(result.to_dict())
    for table in filter(len, result.tables.values()):
        table.map(empty)
        del table[table.columns[0]]
    result.tables.clear()
    assert snapshot() == before


def test_changing_the_profiles_leaves_the_result_as_it_was(fit):
    before, changed = fit.profiles.to_csv(), fit.profiles
    for column in changed:
        changed.loc[0, column] = changed[column].iloc[-1]
    assert changed.to_csv() != before == fit.profiles.to_csv()


def test_a_result_pickles(result):
    copy = pickle.loads(pickle.dumps(result))
    assert copy.result == result.result
    assert copy.to_dict() == result.to_dict()
    assert copy.fits.keys() == result.fits.keys()
    assert repr(copy) == repr(result)
    check_frozen(copy.result)


def test_a_pickled_fit_scores_as_it_did(fit, checkout):
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.profiles.equals(fit.profiles)
    scored = (cogdx.score("examples/responses.csv", each).profiles for each in (fit, copy))
    assert next(scored).equals(next(scored))


def test_a_result_with_no_calibration_is_not_taken_for_a_fit(checkout):
    checks = cogdx.identify("examples/q.csv")
    with pytest.raises(cogdx.InputError, match="identification has no calibration"):
        cogdx.score("examples/responses.csv", checks)
    with pytest.raises(cogdx.InputError, match="no calibration"):
        cogdx.document.dump(checks.outcome.calibration)


def test_a_summary_is_short_and_names_the_tables(result):
    text, html = repr(result), result._repr_html_()
    assert 3 <= len(text.splitlines()) <= 60
    assert "<svg" not in html
    assert all(name in text and name in html for name in result.tables)


def test_a_fits_summary_begins_as_its_report_does(fit):
    first = re.search(r'<div class="finding.*?<strong>(.*?)</strong>', fit.to_html(), re.DOTALL)[1]
    for summary in (repr(fit), fit._repr_html_()):
        assert "1,000 persons" in summary
        assert first in summary
        assert re.search(r"Negatives\D+0\.6\d\d", summary)


@pytest.mark.filterwarnings("ignore:Glyph 27")
def test_names_are_text_in_a_summary_and_a_plot():
    name, example = "<img src=x>$\\b$\x1b[2J", KINDS["fit"].example
    fit = cogdx.fit(example["responses"], {**example["q_matrix"], "attributes": [name, "carry"]})
    assert "\x1b" not in repr(fit) + repr(fit.plots)
    for markup in (fit._repr_html_(), fit.plots["mastery"]._repr_svg_()):
        assert "<img" not in markup
        assert "&lt;img src=x&gt;$\\b$" in markup
    fit.plots["mastery"].savefig(BytesIO())


def test_the_plots_are_those_of_the_report(result):
    page = result.to_html()
    assert len(result.plots) == page.count('<div class="plot"') + page.count('<figure class="stacks">')
    drawn = [figure._repr_svg_() in page for figure in result.plots.values()]
    assert sum(drawn) == page.count('<div class="plot"')
    assert all(name.isidentifier() for name in result.plots)


def test_a_plot_is_a_new_figure_of_the_results_numbers(fit):
    figure = fit.plots["mastery"]
    assert isinstance(figure, Figure)
    assert figure is not fit.plots["mastery"]
    assert [bar.get_width() for bar in figure.axes[0].patches] == [each.mastery for each in fit.result.attributes]
    with pytest.raises(KeyError, match="This result has: mastery"):
        fit.plots["masters"]


def test_stacked_bars_show_each_scores_probability(fit):
    item = next(item for item in fit.result.items if item.top_score > 1)
    heights = [bar.get_height() for bar in fit.plots["score_probabilities"].axes[0].patches]
    assert sorted(heights) == pytest.approx(sorted(p for scores in item.probabilities.values() for p in scores))


def test_every_page_belongs_to_a_kind():
    assert reports.PAGES.keys() <= {kind.name for kind in KINDS.values()}


def test_importing_the_library_loads_nothing_that_only_some_calls_need():
    code = "import sys, cogdx; print(*{'pandas', 'matplotlib', 'flask', 'sqlalchemy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
