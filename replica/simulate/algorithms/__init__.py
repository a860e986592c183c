"""One file for each rule, with a function `(problem, search, **options)`. `replica.simulate.solving` lists them."""
