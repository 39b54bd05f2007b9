"""One small recipe for each network."""

from psfkit.training.recipes.estimator import EstimatorRecipe
from psfkit.training.recipes.precompensation import (
    DWDNRecipe,
    KerUncRecipe,
    PrecompensationRecipe,
    USRNetRecipe,
)
from psfkit.training.recipes.refiner import RefinerRecipe

RECIPES: dict[str, type[EstimatorRecipe | RefinerRecipe | PrecompensationRecipe]] = {
    "estimator": EstimatorRecipe,
    "refiner": RefinerRecipe,
    "usrnet": USRNetRecipe,
    "dwdn": DWDNRecipe,
    "kerunc": KerUncRecipe,
}
