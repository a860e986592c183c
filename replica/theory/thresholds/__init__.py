"""The loads at which something happens: a scan for every candidate, and then one more equation, for α."""
