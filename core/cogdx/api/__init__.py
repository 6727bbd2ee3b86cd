"""The library's typed functions, their arguments and their results. The package `cogdx` exports them all."""
