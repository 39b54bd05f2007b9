"""One small recipe for each network."""

from psfkit.training.recipes.estimator import EstimatorRecipe
from psfkit.training.recipes.lens2zernike import Lens2ZernikeRecipe
from psfkit.training.recipes.precompensation import (
    DWDNRecipe,
    KerUncRecipe,
    PrecompensationRecipe,
    USRNetRecipe,
)
from psfkit.training.recipes.refiner import RefinerRecipe

RECIPES: dict[
    str, type[EstimatorRecipe | RefinerRecipe | Lens2ZernikeRecipe | PrecompensationRecipe]
] = {
    "estimator": EstimatorRecipe,
    "refiner": RefinerRecipe,
    "lens2zernike": Lens2ZernikeRecipe,
    "usrnet": USRNetRecipe,
    "dwdn": DWDNRecipe,
    "kerunc": KerUncRecipe,
}
