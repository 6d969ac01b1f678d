"""Writes the fixtures that the Rust tests compare against."""

import argparse
import shutil
from pathlib import Path

import torch

import adamw
import inference
import rope
import smollm2
import templates
import training
from families import FAMILIES, Family
from tiny_model import write_model
from tiny_tokenizer import write_tokenizer

SINGLE_FILES = {
    "adamw": adamw.write,
    "rope": rope.write,
    "smollm2": smollm2.write,
    "templates": templates.write,
}


def write_family(family: Family, folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
    write_model(family, write_tokenizer(family, folder), folder)
    inference.write(folder)
    training.write(family, folder)


def main() -> None:
    names = [*FAMILIES, *SINGLE_FILES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "fixtures")
    arguments = parser.parse_args()

    # One thread fixes the order of sums, so a second run writes the same bytes.
    torch.set_num_threads(1)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        print(f"writing {name}")
        if name in FAMILIES:
            write_family(FAMILIES[name], arguments.out / name)
        else:
            SINGLE_FILES[name](arguments.out / f"{name}.json")


if __name__ == "__main__":
    main()
