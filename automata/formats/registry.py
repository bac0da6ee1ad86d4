"""The table of model formats, and the suffixes that name them. Imports nothing heavy.

To add a format, write a module with the functions of `io.Codec`, and add a line to `FORMATS`.
"""

import os
from typing import NamedTuple

from automata.errors import Argument, FormatError


class ModelFormat(NamedTuple):
    """Where a format is implemented, and what `load` and `save` need to know to choose it."""

    module: str
    suffixes: tuple[str, ...]
    options: tuple[str, ...]
    """The keyword arguments that apply to it."""
    recognisable: bool = True
    """Whether a file's content shows the format. Later entries are tried first."""
    may_be_json: bool = True
    """If not, loading a JSON file does not import its module."""


FORMATS = {
    "json": ModelFormat("native.document", (".json",), ("semiring", "emission")),
    "pautomac": ModelFormat(
        "pautomac", (".pautomac", ".pautomac_model.txt"), ("alphabet",), may_be_json=False
    ),
    "openfst": ModelFormat(
        "openfst",
        (".att", ".fst.txt", ".fsa.txt", ".openfst"),
        ("alphabet", "semiring", "symbols", "output_symbols", "acceptor"),
        recognisable=False,
    ),
    "drn": ModelFormat("drn", (".drn",), ("goal",), may_be_json=False),
    "splearn": ModelFormat("splearn", (".splearn",), ("alphabet",)),
    "arpa": ModelFormat("arpa", (".arpa", ".lm"), ("alphabet",), may_be_json=False),
    "pomdp": ModelFormat("pomdp", (".pomdp",), ("semiring",), may_be_json=False),
}
# Saving under one of these would give a file a misleading name.
_FOREIGN = {
    "a picture": "dot gv svg png pdf jpg jpeg gif tif tiff bmp webp eps ps tex tikz mmd",
    "a compressed file": "gz bz2 xz lzma zst lz4 zip tar tgz 7z",
    "a compiled transducer": "fst fsa wfst far hfst hfstol foma",
    "a process model": "pnml apnml bpmn ptml dfg slpn sdfa xes mxml",
    "another tool's model": (
        "pomdpx prism pm tra jani hoa aut jff scxml hmm onnx pmml pb gguf graphml gml gexf"
    ),
    "a file of Python objects or arrays": (
        "pkl pickle joblib dill npy npz pt pth safetensors keras h5 hdf5 nc mat rds rda rdata"
    ),
    "a table or a sample": (
        "csv tsv xls xlsx ods parquet feather arrow avro sqlite db jsonl ndjson fa fasta"
    ),
    "another kind of document": "xml html htm yaml yml toml ini md doc docx ipynb py msgpack cbor",
}


def named_format(path: str | os.PathLike[str]) -> str | None:
    """The format of ours that the end of `path` names, if any. A last `.gz` is passed over."""
    name = os.fspath(path).lower().removesuffix(".gz")
    return next((format for format, own in FORMATS.items() if name.endswith(own.suffixes)), None)


def holds_json(path: str | os.PathLike[str]) -> bool:
    """Whether `path` names our JSON, or no format at all."""
    return (named_format(path) or _foreign(path) or "json") == "json"


def format_to_write(path: str | os.PathLike[str]) -> str:
    """The format that `path` names, or JSON if it names none. Refuses one that we do not write."""
    if not named_format(path) and (kind := _foreign(path)):
        raise FormatError(
            f"cannot write {path}: that suffix names {kind}, which save does not write; use .json, "
            "name a format with ",
            Argument("format"),
            ", or use draw for a picture",
        )
    return named_format(path) or "json"


def _foreign(path: str | os.PathLike[str]) -> str | None:
    suffix = os.path.splitext(path)[1][1:].lower()
    return next((kind for kind, listed in _FOREIGN.items() if suffix in listed.split()), None)
