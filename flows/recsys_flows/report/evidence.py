"""What the report's sections and the analyses draw on: a run's outcome, its data and its fits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from recsys.algorithms import Algorithm, Context, create
from recsys.data.preparing import Fold, Prepared
from recsys.data.profile import Profile, profile
from recsys.recommender import Recommender
from recsys_flows import fitting
from recsys_flows.entrants import Entrant, named_entrants
from recsys_flows.outcome import Outcome, Result, by_validation
from recsys_flows.report import palette
from recsys_flows.report.charts import Bar, Line, Point
from recsys_flows.spec import ExperimentSpec

MOST_BARS = 16
MOST_LINES = 8


@dataclass(frozen=True)
class Evidence:
    outcome: Outcome
    spec: ExperimentSpec
    prepared: Path

    @cached_property
    def scored(self) -> list[Result]:
        """The models that did not fail, best first."""
        return [result for result in self.outcome.results if not result.error]

    @cached_property
    def colours(self) -> dict[str, str]:
        return palette.colours(self.outcome.results)

    @cached_property
    def profile(self) -> Profile:
        return profile(Prepared.open(self.prepared).data)

    @property
    def metrics(self) -> list[str]:
        """The main metrics that any model has: for ranking, then for ratings."""
        return [metric for metric in self.outcome.main_metrics.values() if self.ranked(metric)]

    @property
    def folds(self) -> range:
        return range(len(Prepared.open(self.prepared).fold_fingerprints))

    def ranked(self, metric: str) -> list[Result]:
        """The models that have a main metric, best first on the validation part."""
        return [r for r in by_validation(self.scored, metric) if metric in r.metrics]

    def shortlist(self, metric: str, most: int = MOST_BARS) -> list[Result]:
        """Of a long sweep, each algorithm's best model, and then the next best up to `most`."""
        ranked = self.ranked(metric)
        leaders = {result.model: result.label for result in reversed(ranked)}.values()
        others = [result.label for result in ranked if result.label not in leaders]
        kept = {*leaders, *others[: max(most - len(leaders), 0)]}
        return [result for result in ranked if result.label in kept]

    def leaders(self) -> list[Result]:
        """Each algorithm's best model for each main metric."""
        best = {r.label for metric in self.metrics for r in self.shortlist(metric, most=0)}
        return [result for result in self.scored if result.label in best]

    def entrant(self, result: Result) -> Entrant:
        """The model as the spec asked for it, before any tuning."""
        return self._named.get(result.label) or Entrant(label=result.label, source=result.source)

    def algorithm(self, result: Result) -> Algorithm:
        """With the parameters that were scored, for fitting again."""
        return create(result.source, **result.params)

    def context(self) -> Context:
        return fitting.context_for(self.spec, Prepared.open(self.prepared))

    def fold(self, number: int = 0) -> Fold:
        return fitting.open_fold(self.prepared, number)

    def fit(self, result: Result, fold: int = 0) -> fitting.Fit:
        """From the cache, where the run has just put it."""
        return fitting.fit_fold(self.entrant(result), self.spec, self.prepared, fold)

    def model(self, result: Result, fold: int = 0) -> Recommender:
        """As it was tested. It may take gigabytes, so hold one at a time."""
        return Recommender.load(self.fit(result, fold).model_folder)

    def bar(self, result: Result, metric: str) -> Bar:
        value, interval = result.metrics[metric], result.intervals.get(metric)
        return Bar(result.label, value, self.colours[result.label], interval)

    def points(self, metric: str, places: Mapping[str, tuple[float, float]]) -> list[Point]:
        """From places by label. Of many models, only each algorithm's best is named."""
        few, best = len(places) <= MOST_BARS, [r.label for r in self.shortlist(metric, most=0)]
        return [Point(x, self.colours[x], *place, few or x in best) for x, place in places.items()]

    def curve(self, result: Result, points: Iterable[tuple[float, float]]) -> Line:
        return Line(result.label, self.colours[result.label], list(points))

    @cached_property
    def _named(self) -> dict[str, Entrant]:
        return {entrant.label: entrant for entrant in named_entrants(self.spec.models)}


def part_of(shown: int, total: int, what: str = "models") -> str:
    """For a caption, where a chart cannot show everything."""
    return f" Shown: {shown} of {total} {what}, chosen on validation." if shown < total else ""
