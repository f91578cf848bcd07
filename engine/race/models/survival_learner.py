"""Keeps the extreme-value model fitted, and applies it to the runs of a race."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from engine.protocol.events.race import FORECAST_LEVELS, Forecast, RaceRecord
from engine.race.config import PolicyConfig
from engine.race.models.configurations import encode_configurations
from engine.race.models.fitter import ModelFitter
from engine.race.models.survival import SurvivalModel, encode_state, fit_survival_model, make_model_key
from engine.race.solver_run import SolverRun, SolverRuns
from engine.runtime.processes import ProcessManager
from engine.solvers.base import Solver

_MEDIAN_INDEX = FORECAST_LEVELS.index(0.5)


class SurvivalLearner:
    def __init__(
        self, solvers: Sequence[Solver], processes: ProcessManager | None, config: PolicyConfig
    ) -> None:
        self.config, self.configurations = config, encode_configurations(solvers)
        fit_model = partial(fit_survival_model, solvers=solvers, config=config)
        self._fitter = ModelFitter(fit_model, SurvivalModel, config.survival_max_races, processes, config)

    @property
    def model(self) -> SurvivalModel:
        return self._fitter.model

    @property
    def race_count(self) -> int:
        return self._fitter.fitted_count

    def reset(self, records: Sequence[RaceRecord]) -> None:
        self._fitter.reset(records[-self.config.survival_max_races :])
        self._fitter.start(self.config.survival_first_fit_timeout)

    def update(self, record: RaceRecord) -> None:
        self._fitter.add_record(record)
        self._fitter.start()


class _CacheEntry(NamedTuple):
    model: SurvivalModel
    sample_count: int
    forecast: Forecast | None


class SurvivalForecaster:
    """The forecasts of one race. Each is recomputed only for a new model or a new sample."""

    def __init__(self, learner: SurvivalLearner, kind: str, features: Mapping[str, float]) -> None:
        self._learner, self._kind, self._features = learner, kind, features
        self._cache: dict[int, _CacheEntry] = {}

    def compute_forecasts(self, runs: SolverRuns) -> dict[int, Forecast]:
        model = self._learner.model
        for index, run in runs.items():
            entry = self._cache.get(index)
            if not entry or entry.model is not model or entry.sample_count != len(run.samples):
                self._cache[index] = _CacheEntry(model, len(run.samples), self._compute_forecast(model, run))
        return {index: forecast for index in runs if (forecast := self._cache[index].forecast)}

    def compute_medians(self, runs: SolverRuns) -> dict[int, float]:
        """Return median remaining seconds. A solver without a forecast gets 0, so that it runs first."""
        forecasts = self.compute_forecasts(runs)
        return {
            index: forecasts[index].remaining_seconds[_MEDIAN_INDEX] if index in forecasts else 0.0
            for index in runs
        }

    def _compute_forecast(self, model: SurvivalModel, run: SolverRun) -> Forecast | None:
        fit = model.fits.get(make_model_key(self._kind, self._features, run.solver))
        if fit is None:
            return None
        state = encode_state(self._features, self._learner.configurations[run.index], run.samples)
        cpu = run.samples[-1].cpu
        return Forecast(cpu, fit.predict_quantiles(state, cpu, self._learner.config))
