"""Principal component analysis: equations 1–3, 12 and 13 of the PCA–BLSTM paper."""

from .eigen import PCA, scatter_matrix

__all__ = ["PCA", "scatter_matrix"]
