"""One small recipe for each network."""

from psfkit.training.recipes.estimator import EstimatorRecipe
from psfkit.training.recipes.refiner import RefinerRecipe

RECIPES: dict[str, type[EstimatorRecipe | RefinerRecipe]] = {
    "estimator": EstimatorRecipe,
    "refiner": RefinerRecipe,
}
