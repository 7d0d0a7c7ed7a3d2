"""The pages of remaining life: the work list, the scores of a model, and the backtest."""

from ..page import View
from .evaluation import scores
from .histories import walk
from .work_list import predictions, rounded

VIEW = View(predictions, scores, walk, rounded)
