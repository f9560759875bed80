"""The devices here, by what tests need to know of them."""

import nearmost as nm

FOUND = {each.name: each for each in nm.devices()}


def found(name):
    return FOUND[name.split("/")[0]]


def is_software(name):
    return "software" in found(name).features


def is_slow(name):
    """Whether it runs on the CPU's cores, and so gets the smaller of two inputs."""
    return found(name).backend == "cpu" or is_software(name)
