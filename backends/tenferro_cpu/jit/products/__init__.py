"""The plans of products."""

from .kernel import dot_general_plan
from .paired import paired_product_plan

__all__ = ["dot_general_plan", "paired_product_plan"]
