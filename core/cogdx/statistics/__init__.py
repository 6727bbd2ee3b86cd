"""How good a fitted model and its test are. docs/reference/statistics.md defines each statistic."""
