"""i16 follows f32 on real data: a small version of `python -m bench.fidelity`."""

from dataclasses import replace

import numpy as np
import pytest

from bench.accuracy import MINIMUM_I16_SNR
from bench.fidelity import data
from bench.fidelity.decisions import NEAREST
from bench.fidelity.studies import STUDIES, compare, run_study


@pytest.mark.parametrize("name", STUDIES)
def test_meets_the_bar(name):
    finding = run_study(name, 6)
    assert finding.pooled_snr >= MINIMUM_I16_SNR
    # One near tie is more than 0.5% of so few choices.
    assert finding.passes or finding.differing == 1


def test_the_second_precision_is_fixed_point():
    finding = run_study("minilm", 2)
    assert finding.fixed_point_share > 0.5
    assert finding.pooled_snr < 100


def compare_outputs(exact, rounded, **changes):
    study = replace(STUDIES["magika"], feeds=range, run=lambda net, i: np.array(net[i]), **changes)
    return compare(study, len(exact), exact, rounded)


def test_pools_the_noise_and_counts_other_choices():
    finding = compare_outputs([[4.0, 3], [0, 75**0.5]], [[4, 4.1], [0, 75**0.5]])
    assert (finding.pooled_snr, finding.worst_snr) == pytest.approx(
        10 * np.log10(np.array([100, 25]) / 1.21)
    )
    assert (finding.differing, finding.choices, finding.passes) == (1, 2, False)


def test_another_length_is_another_choice():
    length = STUDIES["piper"].decision
    finding = compare_outputs([[1.0], [1.0]], [[1.001], [1, 1]], decision=length)
    assert (round(finding.pooled_snr), finding.agreement) == (60, 0.5)


def test_a_passage_is_not_its_own_neighbour():
    exact = [[[[1.0, 0]]], [[[1, 0.1]]], [[[1, 0.3]]]]
    rounded = [exact[0], [[[1, 0.2]]], exact[2]]
    assert compare_outputs(exact, rounded, decision=NEAREST).differing == 1


def test_there_are_a_thousand_different_inputs_of_each_kind():
    assert len(set(data.passages(1000))) == len(set(data.recording_files(1000))) == 1000
    assert len(set(data.photo_files(1000))) > 250
