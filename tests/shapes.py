"""Turns the source's jaxtyping annotations into checks, for as long as the tests run."""

import functools
import inspect
import types
import typing

from jaxtyping import AbstractArray, Shaped


def shape_of(hint):
    """The hint's shape alone, since NumPy's arrays and JAX's may stand for each other."""
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        options = [option for option in typing.get_args(hint) if option is not type(None)]
        return shape_of(options[0]) if len(options) == 1 else None
    if typing.get_origin(hint) is tuple and ... not in typing.get_args(hint):
        parts = [shape_of(part) for part in typing.get_args(hint)]
        return parts if any(parts) else None
    if isinstance(hint, type) and issubclass(hint, AbstractArray):
        return Shaped[typing.Any, hint.dim_str]
    return None


def check(name, value, shape):
    if isinstance(shape, list) and isinstance(value, tuple):
        for part, part_shape in zip(value, shape, strict=True):
            check(name, part, part_shape)
    elif shape and hasattr(value, "shape") and not isinstance(value, shape):
        raise TypeError(f"{name} has the shape {value.shape}, not {shape.dim_str!r}")


def checked(function):
    signature = inspect.signature(function)
    shapes = {name: shape_of(p.annotation) for name, p in signature.parameters.items()}
    result = shape_of(signature.return_annotation)
    if not result and not any(shapes.values()):
        return function

    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        for name, value in signature.bind(*arguments, **keywords).arguments.items():
            check(name, value, shapes[name])
        returned = function(*arguments, **keywords)
        check("the result", returned, result)
        return returned

    return wrapper
