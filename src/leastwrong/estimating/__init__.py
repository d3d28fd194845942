"""The stages of a fit, which `fitting.fit` runs in turn: survey, solve, judge, conclude."""
