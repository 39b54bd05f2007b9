"""One small recipe for each network."""

from typing import Any

from psfkit.training.recipes.bayer import BayerRecipe
from psfkit.training.recipes.estimator import EstimatorRecipe, PoolingRecipe
from psfkit.training.recipes.interpolator import InterpolatorRecipe
from psfkit.training.recipes.lens2zernike import Lens2ZernikeRecipe
from psfkit.training.recipes.lensbridge import PriorRecipe, RetrievalRecipe
from psfkit.training.recipes.piabc import PIABCRecipe, PIABCUNetRecipe
from psfkit.training.recipes.precompensation import (
    DWDNRecipe,
    KerUncRecipe,
    USRNetRecipe,
)
from psfkit.training.recipes.refiner import RefinerRecipe

RECIPES: dict[str, Any] = {
    "estimator": EstimatorRecipe,
    "pooling": PoolingRecipe,
    "refiner": RefinerRecipe,
    "bayer": BayerRecipe,
    "lens2zernike": Lens2ZernikeRecipe,
    "interpolator": InterpolatorRecipe,
    "piabc": PIABCRecipe,
    "piabc-unet": PIABCUNetRecipe,
    "lensbridge-prior": PriorRecipe,
    "lensbridge": RetrievalRecipe,
    "usrnet": USRNetRecipe,
    "dwdn": DWDNRecipe,
    "kerunc": KerUncRecipe,
}
