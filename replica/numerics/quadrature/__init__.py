"""Gaussian integrals, by rules that follow their integrand. The entry point is `recursion.average`."""
