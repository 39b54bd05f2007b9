"""LensBridge: a backbone steered by low-rank branches, one for aberration and one for glare."""
