"""Model files: an .npz archive of numeric arrays and a JSON header; see docs/formats.md."""

import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from repro.atomic_write import PathLike, replace_atomically
from repro.data.labels import Labels, to_builtin_label
from repro.io.formats.decompression import DECOMPRESSION_ERRORS
from repro.io.size_limits import SizeLimit, SizeLimitError, check_npz_size
from repro.models.dpp import DPP, Mixture
from repro.models.kernel_records import KernelEncoder, decode_kernel
from repro.models.process import PointProcess, check_model, check_weights
from repro.numerics.arrays import Array

FORMAT_VERSION = 3
_MODEL_CLASSES: dict[str, Any] = {"DPP": DPP, "Mixture": Mixture}


def save(model: PointProcess, path: PathLike) -> None:
    """Write a model to a file, atomically. Equal models give equal bytes.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture``.
    path
        The output file. No suffix is appended; ``.npz`` is conventional.

    Raises
    ------
    ValueError
        If ``load`` would reject the file, because the model contains NaN, is invalid or exceeds
        the size limit. An existing file at ``path`` is then unchanged.
    """
    check_model(model)
    encoder = KernelEncoder()
    header: dict[str, Any] = {
        "model": "DPP" if isinstance(model, DPP) else "Mixture",
        "items": [_encode_label(item) for item in model.items],
        "kernels": [encoder.encode_kernel(kernel) for kernel in model._kernels],
    }
    if names := model.names:
        header["names"] = [names.get(item) for item in model.items]
    members: dict[str, Any] = {
        "format_version": np.array(FORMAT_VERSION),
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "log_weights": model._log_weights,
        **encoder.arrays,
    }
    try:
        _check_members(members)
        with replace_atomically(path) as temporary_path, temporary_path.open("w+b") as file:
            np.savez_compressed(file, **members)
            _check_file_size(file)
    except ValueError as error:
        raise ValueError(f"cannot save the model to {path}: {error}") from None


def _check_members(members: Mapping[str, Array]) -> None:
    """Reject NaN, and then apply the validation of ``load``."""
    for name, array in members.items():
        if np.isnan(array).any():
            raise ValueError(
                f"model parameters must not contain NaN, got NaN in {name} of shape {array.shape}"
            )
    _read_model(members)


def load(path: PathLike) -> DPP | Mixture:
    """Read a model from a file. No code in the file is executed.

    Parameters
    ----------
    path
        A file that ``save`` or ``repro fit`` wrote.

    Returns
    -------
    DPP or Mixture
        The model, with exactly the numbers, labels and names that were saved.
    """
    with Path(path).open("rb") as file:
        try:
            _check_file_size(file)
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                version = int(archive["format_version"])
                if 1 <= version <= FORMAT_VERSION:
                    return _read_model(archive)
        except SizeLimitError as error:
            raise ValueError(f"cannot load {path}: {error}") from None
        except RecursionError:
            raise ValueError(
                f"{path} is not a model file: the nesting depth of its header exceeds the "
                "recursion limit"
            ) from None
        except DECOMPRESSION_ERRORS as error:
            raise ValueError(f"{path} is truncated, corrupt or not a model file: {error}") from None
        except (KeyError, ValueError, TypeError, AttributeError, IndexError) as error:
            raise ValueError(f"{path} is not a model file written by repro: {error}") from None
    raise ValueError(
        f"{path} has format version {version}, but this release reads versions 1 to "
        f"{FORMAT_VERSION}; upgrade the dpp-mixtures package to open a newer file"
    )


def _check_file_size(file: IO[bytes]) -> None:
    limit = SizeLimit(file_bytes=file.seek(0, os.SEEK_END))
    with zipfile.ZipFile(file) as archive:
        check_npz_size(archive, limit)


def _encode_label(label: Any) -> Any:
    """Convert ``label`` to a JSON value, in which a tuple is a list."""
    if isinstance(label, tuple):
        return [_encode_label(element) for element in label]
    label = to_builtin_label(label)
    if not isinstance(label, str | int | float):
        raise ValueError(
            f"cannot store the label {label!r}: labels must be strings, numbers or tuples of them"
        )
    return label


def _decode_label(value: Any) -> Any:
    return tuple(map(_decode_label, value)) if isinstance(value, list) else value


def _read_model(archive: Mapping[str, Array]) -> DPP | Mixture:
    header = json.loads(archive["header"].tobytes())
    arrays = {name: archive[name] for name in archive}
    labels = Labels(map(_decode_label, header["items"]), skip_validation=True)
    if "names" in header:
        labels = labels.with_names(dict(zip(labels.items, header["names"], strict=True)))
    kernels = [decode_kernel(record, arrays) for record in header["kernels"]]
    log_weights = arrays["log_weights"].astype(float).reshape(len(kernels))
    if np.isnan(log_weights).any():
        raise ValueError(f"log_weights must not contain NaN, got {log_weights}")
    for index, kernel in enumerate(kernels):
        if kernel.n != len(labels):
            raise ValueError(
                f"kernel {index} must have the header's {len(labels)} items, got {kernel.n}"
            )
    check_weights(np.exp(log_weights.clip(max=1.0)), len(kernels))
    return _MODEL_CLASSES[header["model"]]._from_kernels(kernels, log_weights, labels)
