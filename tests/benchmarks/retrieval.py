"""Measures how often search finds the skill that a query was written for.

    python tests/benchmarks/retrieval.py FOLDER

FOLDER holds `tools.json`, a list of `{"name", "description"}`, and `queries.json`, a list of
`{"query", "relevant": [names]}`. The figure in docs/discovery.md comes from MetaTool's ToolE
(https://github.com/HowieHwong/MetaTool, MIT licence), which is not part of this repository.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from skillyard_core.catalog.search import Index
from skillyard_core.skills.model import Kind, Skill


def read(folder):
    """The tools, and the queries."""
    return [json.loads((folder / name).read_bytes()) for name in ("tools.json", "queries.json")]


def index_of(tools):
    skills = (
        Skill(name=tool["name"], kind=Kind.MCP, description=tool["description"], input_schema={}) for tool in tools
    )
    return Index.load(Index.build(skills).dump())


def recall(answers, depth):
    """The share of a query's relevant skills among its first results, averaged over the queries."""
    return fmean(len(relevant.intersection(ranked[:depth])) / len(relevant) for ranked, relevant in answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    try:
        tools, queries = read(folder)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read the data set in {folder}: {error}")
    index = index_of(tools)
    answers = [(index.rank(query["query"]), set(query["relevant"])) for query in queries]
    print(f"{len(tools)} skills, {len(queries)} queries")
    for label, part in ("all", answers), ("odd", answers[::2]), ("even", answers[1::2]):
        if part:
            print(f"{label:<5} recall@1 {recall(part, 1):.3f}  recall@5 {recall(part, 5):.3f}")


if __name__ == "__main__":
    main()
