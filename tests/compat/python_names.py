"""Prints the public names of the Python package and their parameters, for interface.txt."""

import inspect

import stoker


def is_public(name):
    return not name.startswith("_") or name in ("__init__", "__iter__", "__len__", "__dlpack__")


def parameters(path, function):
    """A parameter's place is a promise unless it must be named."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind == parameter.VAR_KEYWORD:
            yield f"{path}(**)"
        elif parameter.name != "self":
            where = "named" if parameter.kind == parameter.KEYWORD_ONLY else f"at {place}"
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            yield f"{path}({parameter.name} {where}{default})"


def names(path, value):
    yield path
    if inspect.isfunction(value) or inspect.ismethod(value):
        yield from parameters(path, value)
    elif inspect.isclass(value):
        own = [each for each in value.__mro__ if each.__module__.startswith("stoker")]
        for name in filter(is_public, {name for each in own for name in vars(each)}):
            # The other classes' constructors are for the package itself.
            if name != "__init__" or value is stoker.Loader:
                yield from names(f"{path}.{name}", getattr(value, name))


if __name__ == "__main__":
    for name, value in vars(stoker).items():
        if is_public(name):
            print("\n".join(f"python {line}" for line in names(name, value)))
