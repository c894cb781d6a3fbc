"""Prints the sales in a CSV file, added up by region, as a Markdown table."""

import csv
import sys
from collections import Counter


def totals(path: str) -> Counter[str]:
    by_region: Counter[str] = Counter()
    with open(path, encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            by_region[row["region"]] += int(row["amount"])
    return by_region


if __name__ == "__main__":
    print("| Region | Sales |\n|---|---|")
    for region, amount in totals(sys.argv[1]).most_common():
        print(f"| {region} | {amount} |")
