"""Writes into a fit's result the statistics that cost extra, and says why any of them is null."""

from collections.abc import Collection
from functools import cached_property, partial

import numpy as np

from cogdx.common.display import count, listing
from cogdx.common.progress import Progress
from cogdx.common.threads import one_thread
from cogdx.common.types import Json
from cogdx.estimation.fitting import Estimate
from cogdx.model import structure
from cogdx.model.data import Responses
from cogdx.scoring.profiles import Profiles
from cogdx.statistics import costs, figures, information, items, m2, pairs, shrinkage, standard_errors
from cogdx.statistics.algebra import plain
from cogdx.statistics.coordinates import OCCUPIED, Coordinates
from cogdx.statistics.flags import flags_of
from cogdx.statistics.observed import Observed
from cogdx.statistics.population import population
from cogdx.statistics.reliability import reliability


class Report:
    """`asked` is the request's `report`; with None, whatever is cheap is computed."""

    def __init__(
        self, result: Json, fitted: Estimate, responses: Responses, profiles: Profiles, asked: Collection[str] | None
    ) -> None:
        self.result, self.fitted, self.profiles, self.asked = result, fitted, profiles, asked
        self.observed = observed = Observed(fitted.calibration, responses)
        self.design, self.groups = observed.design, len(fitted.calibration.weights)
        self.sizes = observed.persons, observed.scorer.classes
        self._persons = "effective persons" if observed.weighted else "persons"
        self.warn = result["warnings"].append

    def write(self, progress: Progress) -> None:
        steps = {
            "standard_errors": self._standard_errors,
            "item_fit": self._item_fit,
            "m2": self._m2,
            "reliability": self._reliability,
            "population": self._population,
        }
        for name, step in steps.items():
            if self.asked is None or name in self.asked:
                self.observed.on_block = partial(progress, {"stage": name})
                self.observed.on_block()
                with one_thread():
                    if step():
                        self.result["report"].append(name)

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates(self.observed, self.fitted.estimation.anchors)

    @cached_property
    def _sums(self) -> pairs.PairSums:
        return pairs.pair_sums(self.observed)

    @cached_property
    def _residuals(self) -> pairs.Residuals:
        return pairs.residuals(self.observed, self._sums)

    def _srmsr(self) -> None:
        residuals = self._residuals
        self.result["fit"].update(srmsr=residuals.srmsr, chance_srmsr=residuals.chance_srmsr)
        if residuals.srmsr is None:
            self.warn(
                f"SRMSR and the item-pair tests are null: no two items vary among 4 {self._persons} who answered both."
            )

    def _affords(self, name: str, title: str, cause: str, cost: costs.Cost) -> bool:
        if cost.is_cheap(*self.sizes) if self.asked is None else cost.is_possible:
            return True
        if cost.is_possible:
            reason, how = (
                f"It is too costly for the default report with {cause}.",
                f'Ask for it with report: ["{name}"].',
            )
        else:
            reason = f"With {cause} it needs more than the limit of 4 GB or an hour of computing."
            how = "Fit fewer items, attributes or groups at a time."
        self.result["omitted"].append({"statistic": name, "reason": reason, "how": how})
        self.warn(f"{title} was left out. {reason} {how}")
        return False

    def _affords_pairs(self, name: str, title: str) -> bool:
        cost = costs.item_pairs(self.design, *self.sizes, self.groups)
        return self._affords(name, title, count(len(self.design.items), "item"), cost)

    def _standard_errors(self) -> bool:
        observed = self.observed
        shares = np.array(observed.calibration.group_shares)[:, None]
        occupied = int((observed.scorer.weights[: self.groups] * shares * observed.persons >= OCCUPIED).sum())
        size = self.design.size + (self.groups * len(structure.terms(self.design)) or occupied - self.groups)
        cost = costs.standard_errors(self.design, *self.sizes, size)
        if not self._affords("standard_errors", "The table of standard errors", count(size, "parameter"), cost):
            return False
        covariance, incomplete = information.covariance(self._coordinates, self.fitted.normals), []
        unusual: list[str] = []
        if self.fitted.normals:
            covariance, unusual = shrinkage.widened(covariance, self.fitted.normals)
        for item, own in zip(self.result["items"], standard_errors.item_errors(covariance), strict=True):
            figures.attach(item, own)
            if np.isnan(own).any() and item["name"] not in self.fitted.estimation.anchors:
                incomplete.append(repr(item["name"]))
        rates = plain(standard_errors.mastery_errors(covariance))
        for attribute, error in zip(self.result["attributes"], rates, strict=True):
            attribute["mastery_se"] = None if _is_arbitrary(attribute) else error
            if error is None:
                incomplete.append(f"the mastery of {attribute['name']!r}")
        by_group = standard_errors.group_errors(covariance)
        figures.attach_to_groups(self.result, by_group)
        if np.isnan(by_group).any():
            incomplete.append("the groups' rates or the structure's parameters")
        method = "sandwich" if observed.weighted else "outer_product"
        self.result["standard_errors"] = {"method": method, "replications": None, "failed": None, "widened": unusual}
        if incomplete:
            remedy = "" if self.fitted.normals else " The default method, `map`, keeps estimates finite."
            self.warn(
                f"Some standard errors are null for {listing(incomplete)}: those estimates are at a boundary, or the "
                f"data do not determine them.{remedy}"
            )
        if self.fitted.estimation.anchors:
            self.warn("Anchor items are held at their values, so their standard errors are null.")
        return True

    def _item_fit(self) -> bool:
        described, observed = self.result["items"], self.observed
        for item, summary in zip(described, items.item_summaries(observed), strict=True):
            item.update(summary)
        cause = f"{count(len(described), 'item')} and {count(self.sizes[1], 'profile')}"
        if self._affords("item_fit", "Item RMSEA", cause, costs.item_rmsea(self.design, *self.sizes)):
            for item, rmsea, by_chance in zip(described, *map(plain, items.item_rmsea(observed)), strict=True):
                item.update(rmsea=rmsea, chance_rmsea=by_chance)
        if self._affords_pairs("item_fit", "The table of item pairs"):
            self._srmsr()
            self._item_pairs()
        for item in described:
            item["flags"] = flags_of(item)
        if unseen := [
            f"{item['name']!r} ({', '.join(map(str, item['unseen_scores']))})"
            for item in described
            if item["answered"] and item["unseen_scores"]
        ]:
            self.warn(
                f"Nobody got these scores: {listing(unseen)}. The data cannot fix the steps to and from such a score. "
                "Check the scoring, or merge it with a neighbour."
            )
        self.result["warnings"][:0] = [
            f"Item {item['name']!r} looks mis-keyed: persons who have mastered {listing(item['attributes'])} score "
            "lower on it than those who have not. Check its key, or whether its scale runs the other way."
            for item in described
            if "mis_keyed" in item["flags"]
        ]
        return True

    def _item_pairs(self) -> None:
        described, residuals = self.result["items"], self._residuals
        names = [item["name"] for item in described]
        for item, worst in zip(described, residuals.by_item(names), strict=True):
            item.update(worst)
        self.result["item_pairs"] = residuals.to_list(names)
        alone = [repr(item["name"]) for item in described if item["pair_p"] is None]
        if alone and len(residuals.z):
            self.warn(
                f"The item-pair test is null for {listing(alone)}: too few persons answered it with another item."
            )
        if len(residuals.z) > pairs.MOST_LISTED:
            self.warn(f"Of {len(residuals.z):,} item pairs, the {pairs.MOST_LISTED:,} largest residuals are listed.")

    def _m2(self) -> bool:
        if not self._affords_pairs("m2", "M2"):
            return False
        if "item_fit" not in self.result["report"]:
            self._srmsr()
        moments = m2.Moments(self.observed, self._sums)
        booklets = sum([len(each.answered) for each in moments.booklets.values()])
        cost = costs.m2(self.design, moments.size, self.sizes[1], self.groups, booklets)
        cause = f"{moments.size:,} means and products of scores, and {count(self.sizes[1], 'profile')}"
        if not self._affords("m2", "M2", cause, cost):
            return False
        found = m2.m2(self._coordinates, moments)
        self.result["fit"].update(found or {})
        if not moments.size:
            self.warn(f"M2 and RMSEA2 are null: no item was answered by {m2.LEAST_PERSONS} {self._persons} or more.")
        elif not found:
            self.warn(
                "M2 and RMSEA2 are null: the model can fit all the means and products of scores that rest on "
                f"{m2.LEAST_PERSONS} {self._persons} or more. It takes more items, or a simpler model, to test it."
            )
        return True

    def _reliability(self) -> bool:
        found = reliability(self.observed, self.profiles)
        accuracy, consistency, called = found.accuracy.tolist(), found.consistency.tolist(), found.called.tolist()
        for k, attribute in enumerate(self.result["attributes"]):
            attribute.update(accuracy=accuracy[k], consistency=consistency[k], called=called[k])
        self.result["reliability"] = {"accuracy": accuracy[-1], "consistency": consistency[-1]}
        return True

    def _population(self) -> bool:
        self.result["population"] = found = population(self.observed, self.profiles)
        arbitrary = [
            f"{each['name']!r} ({each['mastery_bounds'][0]:.2f} to {each['mastery_bounds'][1]:.2f})"
            for each in self.result["attributes"]
            if _is_arbitrary(each)
        ]
        if arbitrary:
            self.warn(
                f"The test cannot tell some profiles apart, so it only bounds the mastery of {listing(arbitrary)}. "
                "Such a rate has no standard error, and its correlations and reliability assume an even split. Add an "
                "item that needs that attribute alone."
            )
        alike = [" with ".join(map(repr, each["attributes"])) for each in found["correlations"] if each["may_be_one"]]
        if alike:
            self.warn(f"Attributes that correlate at 0.95 or more may be one: {listing(alike)}. Consider merging them.")
        if any(each["tetrachoric"] is None for each in found["correlations"]):
            self.warn("Some correlations are null, because everybody or nobody has mastered one of the attributes.")
        return True


def _is_arbitrary(attribute: Json) -> bool:
    low, high = attribute["mastery_bounds"]
    return high - low > standard_errors.ARBITRARY
