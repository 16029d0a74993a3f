"""Encoding and decoding the parameters of a noise model, under the keys that files and `Summary` give them."""

from dataclasses import fields, replace

from symciper.noise.likelihood import Noise
from symciper.results.storage.document import JsonNode

# The keys of each noise model, in the order of its fields. One that is not listed uses the names of its fields.
NOISE_KEYS = {
    "relative": ("least",),
    "robust": ("scale", "tails"),
    "serial": ("correlation",),
    "counts": ("excess",),
}


def encode_noise_parameters(noise: Noise) -> dict[str, float]:
    return {key: getattr(noise, name) for key, name in _map_keys_to_fields(noise.plain).items()}


def decode_noise_parameters(node: JsonNode, default: Noise) -> Noise:
    """Return a noise model with the saved parameters instead of its default ones."""
    field_names = _map_keys_to_fields(default)
    node.check_keys(*field_names)
    values = {name: node[key].read_number() for key, name in field_names.items()}
    try:
        return replace(default, **values)
    except ValueError as error:  # its message says which values the noise model takes
        raise node.build_error(str(error)) from None


def _map_keys_to_fields(noise: Noise) -> dict[str, str]:
    names = [field.name for field in fields(noise)]
    return dict(zip(NOISE_KEYS.get(noise.name, names), names, strict=True))
