"""The actions and their fixed-point maps."""
