"""What every learner must do, and the check of it."""

from learning.contract.check import check_learner
from learning.contract.clauses import BrokenContract

__all__ = ["BrokenContract", "check_learner"]
