"""Splits a list of numbers into two sets of equal sum, by a random walk, and reports in JSON lines."""

import argparse
import json
import random
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("instance", type=Path)
parser.add_argument("--heat", type=float, help="how much worse a step may be, over the largest number")
parser.add_argument("--flips", type=int, help="numbers that change sides in one step")
parser.add_argument("--seed", type=int)
options = parser.parse_args()

random.seed(options.seed)
numbers = list(map(int, options.instance.read_text().split()))
sides = [random.choice((-1, 1)) for _ in numbers]
difference = sum(side * number for side, number in zip(sides, numbers, strict=True))
best, accepted, steps, heat = float("inf"), 0, 0, options.heat * max(numbers)
while best > 0:
    steps += 1
    moved = random.sample(range(len(numbers)), random.randint(1, options.flips))
    proposed = difference - 2 * sum(sides[each] * numbers[each] for each in moved)
    if abs(proposed) <= abs(difference) + random.expovariate(1 / heat):
        difference, accepted = proposed, accepted + 1
        for each in moved:
            sides[each] *= -1
    if abs(difference) < best:
        best = abs(difference)
        # "acceptance" is no key of the protocol, so the survival model gets it as a feature.
        print(json.dumps({"objective": best, "solution": sides, "acceptance": accepted / steps}))
