"""The public verbs: each composes files, profiles, measuring and restoring."""
