"""The tunable constants of the policies and of their runtime models."""

from dataclasses import dataclass, field

from engine.race.models.prior import Prior


@dataclass(frozen=True)
class PseudoCounts:
    """The weight of a prior hazard, in wins."""

    overall: float
    per_bin: float


@dataclass(frozen=True)
class PolicyConfig:
    """Pass a modified copy to `load_policy` for an ablation."""

    prior: Prior = field(default_factory=Prior)
    """The races that precede the history. By default none."""
    prior_weight: float = 0.25
    """The weight of one of its rows, relative to a race of the history."""
    prior_half_weight_races: int = 10
    """The history size at which a row of `prior` has lost half of its weight, except as a similar race."""

    # Hazard estimation
    initial_hazard: float = 0.05
    """The hazard per bin before any observation."""
    pooled_pseudo_counts: PseudoCounts = PseudoCounts(1, 1)
    """The weight of `initial_hazard` against the runs of all solvers together."""
    configuration_pseudo_counts: PseudoCounts = PseudoCounts(2, 3)
    """The weight of the prior against the runs of similar configurations."""
    solver_pseudo_counts: PseudoCounts = PseudoCounts(1, 6)
    """The weight of the prior against a solver's own runs."""
    neighbour_pseudo_counts: PseudoCounts = PseudoCounts(0.3, 0.7)
    """The weight of the prior against a solver's runs on similar instances."""
    solver_ucb_deviations: float = 1.5
    """Standard deviations added to a solver's own wins, for the upper confidence bound."""
    neighbour_ucb_deviations: float = 2.0
    """Standard deviations added to its wins on similar instances, for the upper confidence bound."""
    smoothing_bandwidth: float = 3.0
    """The standard deviation, in bins, of the Gaussian kernel that smooths counts over time."""
    configuration_bandwidth: float = 3.0
    """The squared distance between two configurations at which their similarity is 1/e."""
    changed_definition_weight: float = 0.02
    """The sample weight of a run whose solver's command has changed since."""
    helped_run_weight: float = 0.5
    """The sample weight of a run that took another solver's solution, so that its time is not all its own."""
    forecast_widening: float = 1.8
    """The exponent of each quantile's cumulative hazard. It widens forecasts, since the hazards are
    uncertain and an easy instance censors the losers' short runs."""

    # The posterior over similar races
    difficulty_shifts: tuple[tuple[float, float], ...] = ((0, 0.8), (7, 0.2))
    """By how many bins all solvers may take longer than in a similar race, each with its probability."""
    runtime_spread: float = 2.0
    """The scale, in bins, of the logistic noise on each solver's own time."""
    outlier_probability: float = 0.1
    """The probability that a solver's run in a similar race says nothing about this instance."""
    novelty_weight: float = 8.0
    """The weight of the component that is like no past race."""
    max_component_runs: int = 800
    """The number of similar races in the posterior, times the number of solvers."""

    # Instance similarity
    tree_count: int = 40
    """The number of extra trees."""
    split_candidate_count: int = 30
    """The number of random splits that are compared at each node."""
    max_leaf_size: int = 20
    """A node with at most this many races is not split."""
    min_leaf_count: int = 10
    """With a short history, the leaf size shrinks so that a tree has about this many leaves."""
    log_time_weight: float = 0.2
    """The scale of the log run time as a regression target, relative to the martingale residuals."""
    neighbour_weight: float = 12.0
    """The sample weight of a race with similarity 1, given a long history."""
    neighbour_rank_scale: float = 3.0
    """Without a forest, the rank of the distance at which a race's similarity is a quarter."""
    neighbour_half_weight_races: int = 30
    """The history size at which `neighbour_weight` is halved: a neighbour among few races is less near."""

    # Near-duplicate instances and exploration
    duplicate_distance: float = 0.15
    """The RMS feature difference, in standard deviations, below which instances are near-duplicates."""
    min_relative_deviation: float = 0.3
    """The lower limit of a feature's standard deviation, relative to its mean. In a homogeneous batch
    the deviations are noise, and all instances should be near-duplicates."""
    exploration_min_wins: int = 3
    """A solver's wins on near-duplicates after which the second-ranked solver gets an exploration run."""
    exploration_backoff: int = 8
    """The factor on `exploration_min_wins` for each contested race that the solver has won."""
    contested_margin: float = 0.3
    """A race is contested if a competitor ran to within this many bins of the winner: 90% of its time."""
    max_exploration_fraction: float = 0.25
    """The longest exploration run, as a fraction of the timeout."""
    exploration_boost: float = 2.0
    """The index of a solver in an exploration run, relative to the highest index."""

    # Restarts
    initial_restart_factor: float = 0.5
    """The prior mean of the hazard after a restart, relative to a first attempt's."""
    restart_min_wins: int = 3
    """A solver is restarted only once it has won this many races in under half of its current time."""
    restart_margin: float = 1.5
    """The factor by which the index of a new attempt must exceed that of the current one."""

    # Better solutions, in an optimisation race
    max_improvement_share: float = 0.9
    """The share that goes to improving the best solution when no proof is expected."""
    improvement_pseudo_count: float = 3.0
    """Added to the doublings of CPU time in which the solvers have improved on the best solution. It is
    divided among them by their improvements in earlier races."""
    improvement_age_fraction: float = 0.25
    """The fraction of a solver's CPU time that is added to its time since the last improvement."""

    # Learning curves
    curve_l2_penalty: float = 2.0
    """The L2 penalty of the Poisson regression, relative to the total log likelihood."""
    min_curve_factor: float = 0.01
    """The smallest factor that a learning curve applies to a hazard."""
    max_curve_factor: float = 10.0
    """The largest factor that a learning curve applies to a hazard."""
    min_progress_change: float = 0.015
    """A learning curve that gains no more than this between samples has stalled."""
    stall_log_factor: float = -2.0
    """The prior log hazard factor of an incomplete solver at its first stalled sample."""
    repeated_stall_log_factor: float = -0.7
    """Added to that for each further stalled sample, which is a doubling of CPU time."""
    max_state_features: int = 12
    """The number of a solver's reported state variables that the regression uses."""
    max_curve_runs: int = 3000
    """The number of recent runs whose learning curves are kept."""
    max_curve_rows: int = 4000
    """The number of recent samples in one solver family's regression."""
    plateau_gap_exponent: float = 2.0
    """If the problem has plateaus, a solver's score is its gap to the power of minus this."""
    plateau_stall_weight: float = 0.3
    """If the problem has plateaus, the weight of the stall prior in the log score."""
    plateau_min_score: float = 0.7
    """The lower limit of a relative score, times the number of incomplete solvers. Of two, the one
    with the larger gap often wins."""

    # Shares
    horizon_overhead_seconds: float = 0.01
    """A fixed cost that is added to each horizon in a solver's index."""
    horizon_overhead_fraction: float = 0.02
    """A further such cost, as a fraction of the race's CPU time so far."""
    share_exponent: float = 8
    """Shares follow this power of the indices, so near ties share a core and the rest get little."""
    min_uniform_share: float = 0.02
    """The fraction of the time that is always shared equally."""
    max_fallback_share: float = 0.4
    """The further fraction that is shared equally once the race has outlasted all forecasts."""
    fallback_exponent: float = 4.0
    """That fraction grows as this power of the forecast probability of an answer by now."""
    fallback_solver_count: int = 5
    """Beyond this many solvers the fallback share shrinks, since each would get too little to finish."""

    # The `curve` policy
    extrapolation_window: int = 3
    """The number of recent samples that a line is fitted to."""
    extrapolation_min_weight: float = 0.1
    """The weight shared equally. Without it, a solver whose curve starts flat would never run again."""

    # The extreme-value model of `rank` and `static`
    survival_max_races: int = 500
    """The number of recent races that it is fitted to."""
    survival_max_rows: int = 8000
    """The number of recent samples in one solver family's fit."""
    survival_max_iterations: int = 150
    """The iteration limit of L-BFGS."""
    survival_min_scale: float = 0.25
    """The lower limit of the scale, delta."""
    survival_max_z_score: float = 3.0
    """Standardised inputs are clipped to this, since a quadratic extrapolates badly."""
    survival_max_paired_inputs: int = 16
    """Only this many inputs enter the products: the last ones, which hold the solver's own state."""
    survival_prior_scales: tuple[float, float, float] = (3.0, 1.0, 0.15)
    """The Cauchy scales of the intercept, the linear terms and the products of the location, eta."""
    survival_scale_prior_factor: float = 0.3
    """The factor on those for the coefficients of the scale, delta."""
    survival_first_fit_timeout: float = 1.2
    """Seconds for which the first race waits for the first fit."""

    # Fitting
    refit_growth: float = 0.1
    """In a simulation, a model is refitted when the history has grown by this fraction."""
    fit_start_delay: float = 1.0
    """Seconds before the `index` policy starts its fitting process. A shorter run would end before
    scikit-learn was imported."""
    fit_cpu_fraction: float = 0.04
    """The fraction of one core that a fitting process may use on average."""
    fit_cpu_allowance: float = 3.0
    """The CPU seconds that it may use before that limit applies, if there is a saved history to fit."""
    fit_import_seconds: float = 1.5
    """The CPU seconds of importing scikit-learn. The process starts once its CPU limit covers them."""
