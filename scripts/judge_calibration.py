"""Accuracy figures and thresholds from P(yes) on claims with known answers."""

import math

import numpy as np
from numpy.typing import NDArray

from recap.audit.claims.claim import CLAIM_TYPES
from recap.audit.judges.cache import VerdictCache, cache_file
from recap.audit.judges.judge import Judge
from recap.audit.judges.kinds import kind_of
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.verdict import Thresholds
from recap.engines.fleet import Fleet
from recap.settings.judge import JudgeSettings

Scores = NDArray[np.float64]

LEAST_AUROC = 0.75  # below it a vision-language model abstains on the type
BAND = 0.10  # the most claims that may be left uncertain around the best threshold
MOST_TRUE_REJECTED = 0.10
ENOUGH_FALSE_REJECTED = 0.95
FIRM_SURVIVAL = 0.98
FIRM_CONFIDENCE = 0.8


def asked_everything(spec: JudgeSpec, fleet: Fleet, settings: JudgeSettings) -> Judge:
    """A judge that also answers on the claim types that its preset leaves out."""
    cache = None if settings.no_cache else VerdictCache(cache_file())
    every_type = dict.fromkeys(CLAIM_TYPES, Thresholds(0, 0.5, 0.5))
    return Judge(spec, kind_of(spec).open(spec, fleet, settings), every_type, cache)


def auroc(true: Scores, false: Scores) -> float:
    return float((true[:, None] > false).mean() + (true[:, None] == false).mean() / 2)


def balanced_accuracy(true: Scores, false: Scores, threshold: float) -> float:
    return float((true >= threshold).mean() + (false < threshold).mean()) / 2


def best_threshold(true: Scores, false: Scores) -> float:
    """The middle of the thresholds that come within 0.01 of the best balanced accuracy."""
    scores = np.unique(np.concatenate([true, false]))
    between = (scores[1:] + scores[:-1]) / 2
    accuracy = np.array([balanced_accuracy(true, false, cut) for cut in between])
    return float(np.median(between[accuracy >= accuracy.max() - 0.01]))


def firm_threshold(true: Scores) -> float:
    """The highest that 98% of true claims survive, with 80% confidence; 0 if they are too few."""
    firm, confidence, count = 0.0, 1.0, len(true)
    for rank, score in enumerate(np.sort(true)):
        ways = math.comb(count, rank)
        confidence -= ways * (1 - FIRM_SURVIVAL) ** rank * FIRM_SURVIVAL ** (count - rank)
        if confidence < FIRM_CONFIDENCE:
            break
        firm = float(score)
    return firm


def fit_evidence(present: Scores, absent: Scores) -> tuple[float, float]:
    """`even_at` and `slope`: a logistic regression on the log-odds, with both classes equal."""
    scores = np.clip(np.concatenate([present, absent]), 1e-12, 1 - 1e-12)
    design = np.column_stack([np.log(scores / (1 - scores)), np.ones(len(scores))])
    truth = np.arange(len(scores)) < len(present)
    weights = np.where(truth, 1 / len(present), 1 / len(absent))
    fit = np.zeros(2)
    for _ in range(30):
        chance = 1 / (1 + np.exp(-design @ fit))
        curvature = (design.T * weights * chance * (1 - chance)) @ design + 1e-6 * np.eye(2)
        fit += np.linalg.solve(curvature, design.T @ (weights * (truth - chance)))
    return float(1 / (1 + np.exp(fit[1] / fit[0]))), float(fit[0])


def calibrate(true: Scores, false: Scores, captioned: Scores) -> Thresholds:
    """`true` and `false` are hard contrasts; `captioned` are the claims of human captions."""
    best = best_threshold(true, false)
    scores = np.concatenate([true, false])
    reach = min(BAND, 1 - balanced_accuracy(true, false, best)) / 2
    place = float((scores < best).mean())
    low, high = np.quantile(scores, np.clip([place - reach, place + reach], 0, 1))
    limits = [low, best, np.quantile(false, ENOUGH_FALSE_REJECTED)]
    limits.append(np.quantile(captioned if len(captioned) >= 20 else true, MOST_TRUE_REJECTED))
    no_below = min(limits)
    firm_below = min(no_below, firm_threshold(captioned))
    if len(true) > 200:  # enough labelled ones, which are smaller and harder, to protect them too
        firm_below = min(firm_below, firm_threshold(true))
    return Thresholds(*(float(f"{x:.3g}") for x in (firm_below, no_below, max(high, best))))
