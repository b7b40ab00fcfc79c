"""`classify` against closed forms, an independent cross-validation, and labels that mean nothing."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline

import physrc
from physrc import PhysrcError, classify, recording
from physrc.core.findings import read_findings
from physrc.tasks.classification import train
from physrc.tasks.ridge import RIDGES


def clouds(samples=600, nodes=12, classes=4, noise=1.5, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=samples)
    centres = np.random.default_rng(99).normal(size=(classes, nodes))
    return centres[labels] + random.normal(0, noise, (samples, nodes)), labels


def codes(result):
    return {finding.code for finding in read_findings(result)}


def ridge_decisions(states, labels, tested, ridge):
    mean, onehot = states.mean(axis=0), np.eye(labels.max() + 1)[labels]
    covariance = np.cov(states.T, bias=True)
    damped = covariance + ridge * np.linalg.norm(covariance, 2) * np.eye(len(covariance))
    weights = np.linalg.solve(damped, (states - mean).T @ onehot / len(states))
    return (tested - mean) @ weights + onehot.mean(axis=0)


def nested_decisions(states, labels, fold, ridges):
    states, decisions = states / states.std(axis=0), np.empty(len(labels), int)
    for outer in np.unique(fold):
        errors = np.zeros(len(ridges))
        for inner in np.setdiff1d(fold, outer):
            kept, held = (fold != outer) & (fold != inner), fold == inner
            for index, ridge in enumerate(ridges):
                outputs = ridge_decisions(states[kept], labels[kept], states[held], ridge)
                errors[index] += np.sum((outputs - np.eye(labels.max() + 1)[labels[held]]) ** 2)
        kept = fold != outer
        outputs = ridge_decisions(states[kept], labels[kept], states[~kept], ridges[errors.argmin()])
        priors = np.bincount(labels) / len(labels) - np.bincount(labels[kept]) / kept.sum()
        decisions[~kept] = (outputs + priors).argmax(axis=1)
    return decisions


@pytest.mark.parametrize(("samples", "nodes", "noise"), [(600, 12, 1.5), (48, 60, 3.5)])
def test_least_squares_decisions_are_those_of_a_plain_nested_cross_validation(
    samples, nodes, noise, monkeypatch
):
    monkeypatch.setattr(train, "RULES", train.RULES[:1])
    states, labels = clouds(samples, nodes, noise=noise)
    states = states * np.geomspace(1e-3, 1e3, nodes) + 1e4
    found = classify(recording(states), labels)
    expected = nested_decisions(states, labels, found.fold.values, RIDGES[8:])
    assert np.array_equal(found.prediction, expected)
    assert found.confusion.sel(true=1, predicted=2) == np.sum((labels == 1) & (expected == 2))


@pytest.mark.parametrize("seed", range(3))
def test_accuracy_equals_an_independent_cross_validation_within_its_error(seed):
    states, labels = clouds(1500, seed=seed)
    found = classify(recording(states), labels)
    rules = [
        {"rule": [RidgeClassifier()], "rule__alpha": [1, 100, 1e4]},
        {"rule": [LinearDiscriminantAnalysis()]},
    ]
    search = GridSearchCV(Pipeline([("rule", RidgeClassifier())]), rules, cv=3)
    expected = cross_val_score(search, states, labels, cv=StratifiedKFold(4, shuffle=True, random_state=0))
    assert found.accuracy == pytest.approx(expected.mean(), abs=1.5 * float(found.accuracy_stderr))


def test_discriminants_are_those_of_the_pooled_covariance(monkeypatch):
    monkeypatch.setattr(train, "RULES", train.RULES[1:2])
    states, labels = clouds()
    states /= states.std(axis=0)
    found = classify(recording(states), labels)
    centres = np.array([states[labels == label].mean(axis=0) for label in range(4)])
    ridge = float(found.ridge) * np.linalg.norm(np.cov(states.T, bias=True), 2)
    weights = np.linalg.solve(np.cov((states - centres[labels]).T, bias=True) + ridge * np.eye(12), centres.T)
    expected = states @ weights - np.sum(centres.T * weights, axis=0) / 2 + np.log(np.bincount(labels))
    outputs = states @ found.weight.values + found.intercept.values
    assert outputs - outputs[:, :1] == pytest.approx(expected - expected[:, :1], abs=1e-8)


def test_two_classes_reach_the_closed_form_and_the_range_is_binomial():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=20_000)
    found = classify(
        recording(np.c_[2.0 * labels, np.zeros((20_000, 2))] + random.normal(size=(20_000, 3))), labels
    )
    assert found.accuracy_lower < norm.cdf(1) < found.accuracy_upper
    exact = binomtest(int(found.confusion.values.trace()), 20_000).proportion_ci()
    assert 1 <= (found.accuracy_upper - found.accuracy_lower) / (exact.high - exact.low) < 1.4
    # Only the strongest mode holds the class, with d²/(4 + d²) of its variance.
    assert found.modes_used == 1
    assert found.mode_score.values[0] == pytest.approx([0.5, 0, 0], abs=0.02)
    assert found.mode_energy.values == pytest.approx([0.5, 0.25, 0.25], abs=0.01)


def test_levels_of_one_node_are_told_apart_though_their_numbers_differ():
    random = np.random.default_rng(0)
    labels = random.permutation(np.repeat(np.arange(16), np.tile([6, 19], 8)))
    assert classify(recording(labels + random.normal(0, 0.1, len(labels))), labels).accuracy == 1


def test_a_rare_class_that_stands_out_is_found():
    random = np.random.default_rng(0)
    rare = random.random(5000) < 0.01
    found = classify(recording(6.0 * rare[:, None] / np.sqrt(3) + random.normal(size=(5000, 3))), rare)
    assert found.recall.sel(target=1) > 0.9
    assert found.accuracy_lower > found.accuracy_chance == 1 - rare.mean()


def test_a_rare_class_that_is_never_found_is_named():
    random = np.random.default_rng(0)
    found = classify(
        recording(random.normal(size=(1000, 5))), np.where(random.random(1000) < 0.05, "event", "rest")
    )
    assert found.balanced_accuracy == pytest.approx(0.5, abs=0.02)
    assert found.modes_used == 0
    assert "Never found: event" in str(physrc.summary(found))


@pytest.mark.parametrize("marked", ["segments", "groups", "not at all", "whole segments"])
def test_random_labels_on_trials_with_their_own_offsets_score_at_chance(marked):
    accuracies, above = [], 0
    for seed in range(12):
        random = np.random.default_rng(seed)
        trial, labels = np.repeat(np.arange(40), 20), random.permutation(np.arange(40) % 2)
        states = random.normal(size=(40, 50))[trial] + random.normal(0, 0.1, (800, 50))
        order = random.permutation(800) if marked == "groups" else np.arange(800)
        found = classify(
            recording(states[order], segment=trial if "segments" in marked else None),
            labels if marked == "whole segments" else labels[trial][order],
            groups=trial[order] if marked == "groups" else None,
        )
        if marked != "whole segments":
            assert len(set(zip(trial[order], found.fold.values, strict=True))) == 40
        accuracies.append(float(found.accuracy))
        above += bool(found.accuracy_lower > 0.5)
    assert 0.43 < np.mean(accuracies) < 0.57
    assert above <= 1


def test_the_range_holds_the_truth_where_steps_are_correlated():
    held = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        labels = np.repeat(random.integers(2, size=100), 20)
        states = 2.0 * labels + np.repeat(random.normal(size=100), 20)
        found = classify(recording(states), labels)
        held += bool(found.accuracy_lower < norm.cdf(1) < found.accuracy_upper)
    assert held >= 36


def test_no_error_in_a_few_trials_promises_little():
    labels = np.repeat(np.arange(12) % 2, 200)
    states = labels + np.random.default_rng(0).normal(0, 0.01, 2400)
    found = classify(recording(states, segment=np.arange(2400) // 200), labels)
    assert (found.accuracy, found.accuracy_lower) == (1, pytest.approx(binomtest(12, 12).proportion_ci().low))


@pytest.mark.parametrize("channels", [0, 1, 3, 40])
def test_sorted_samples_score_as_shuffled_ones_and_lose_no_row(channels):
    states, labels = clouds(1000, 40, noise=3)
    order = np.argsort(labels, kind="stable")
    plain, tidy = (
        classify(recording(states[rows], states[rows, :channels] if channels else None), labels[rows])
        for rows in (np.arange(1000), order)
    )
    assert tidy.samples.sum() == plain.samples.sum() == 1000
    assert tidy.accuracy == pytest.approx(float(plain.accuracy), abs=0.02)
    assert codes(tidy) - codes(plain) == {"sorted_labels"}
    assert np.isnan(plain.accuracy_input) if not channels else plain.accuracy_input <= plain.accuracy + 0.01
    assert channels < 40 or plain.accuracy_input == plain.accuracy


def test_a_reservoir_beats_its_input_on_parity_and_says_nothing_of_lag():
    bits = np.random.default_rng(0).integers(2, size=1500)
    rec = physrc.simulate(30, input=2.0 * bits - 1)
    found = classify(rec, bits ^ np.roll(bits, 1))
    assert found.accuracy > 0.95
    assert found.accuracy_input < 0.56
    assert not codes(found)


def test_a_lag_is_told_and_moves_no_label():
    rec = physrc.simulate(10, 800)
    late = rec.assign(states=rec.states.shift(time=3))
    found = classify(late, rec.input.shift(time=3) > 0)
    assert found.accuracy > 0.95
    assert "+3 rows" in str(physrc.summary(found))


def test_the_passes_of_a_loop_stay_in_one_fold():
    random = np.random.default_rng(0)
    rec = physrc.simulate(60, input=np.tile(random.uniform(-1, 1, 70), 12), snr_db=80)
    found = classify(rec, np.tile(random.integers(2, size=70), 12))
    assert (found.fold.values.reshape(12, 70) == found.fold.values[:70]).all()
    assert found.accuracy < 0.7


def test_a_replayed_stretch_is_scored_once():
    random = np.random.default_rng(0)
    order = np.r_[0:900, 100:400]
    found = classify(
        physrc.simulate(10, input=random.uniform(-1, 1, 900)[order]), random.integers(2, size=900)[order]
    )
    assert found.sample.values.tolist() == list(range(900))


def test_repeats_stay_in_one_fold_and_count_once():
    random = np.random.default_rng(0)
    states = random.normal(size=(60, 50)) + random.normal(0, 0.01, (4, 60, 50))
    found = classify(recording(states), np.arange(60) % 2)
    assert found.prediction.dims == ("repeat", "sample")
    assert found.accuracy_lower < 0.5
    assert found.accuracy_stderr > 0.06


def test_trials_with_the_same_input_stay_together_unless_a_class_has_no_other():
    random = np.random.default_rng(0)
    inputs, shown = random.normal(size=(30, 8)), np.tile(np.arange(30), 4)
    rec = recording([np.tanh(np.outer(inputs[i], [1, 2, 3])) for i in shown], list(inputs[shown]))
    found = classify(rec, shown % 2, windows=8)
    assert (found.fold.values.reshape(4, 30) == found.fold.values[:30]).all()
    words = classify(rec, shown, windows=8)
    assert (words.accuracy, codes(words)) == (1, {"shared_inputs"})


@pytest.mark.parametrize(("read", "windows"), [(None, 1), ("last", 1), ("mean", 3), ("last", 2)])
def test_segments_are_read_as_their_windows(read, windows):
    random = np.random.default_rng(0)
    labels = np.arange(60) % 3
    trials = [random.normal(size=(6 * random.integers(1, 4), 4)) + label * np.eye(4)[0] for label in labels]
    pick = (lambda part: part[-1]) if read == "last" else (lambda part: part.mean(axis=0))
    table = np.array([np.concatenate([pick(part) for part in np.split(trial, windows)]) for trial in trials])
    padded = recording([np.vstack([trial, np.full((1, 4), np.nan)]) for trial in trials])
    found, expected = classify(padded, labels, read=read, windows=windows), classify(recording(table), labels)
    assert np.array_equal(found.prediction, expected.prediction)
    assert found.weight.values.reshape(-1, 3) == pytest.approx(expected.weight.values)
    outputs = table @ expected.weight.values + expected.intercept.values
    assert physrc.apply_readout(found, padded).values == pytest.approx(outputs)
    for_steps = classify(padded, labels[padded.segment], read=read or "mean", windows=windows)
    assert for_steps.accuracy == found.accuracy


def test_labels_of_any_spelling_give_one_result():
    states, labels = clouds(200)
    words = np.array(["gas 2", "gas 10", "gas 11", "Ω $x$"])
    spellings = [labels * 1.0, labels[:, None], np.eye(4)[labels], [f" {word}" for word in words[labels]]]
    results = [classify(recording(states), spelling) for spelling in [labels, *spellings]]
    assert all(np.array_equal(result.confusion, results[0].confusion) for result in results)
    assert results[-1].target.values.tolist() == words.tolist()


@pytest.mark.parametrize("missing", [None, np.nan, ""])
def test_missing_labels_and_values_leave_their_samples_out(missing):
    states, labels = clouds(200)
    states[5, 3], states[:, 7] = np.nan, 2
    found = classify(
        recording(states), [missing if row < 3 else "abcd"[label] for row, label in enumerate(labels)]
    )
    assert found.sample.values.tolist() == [3, 4, *range(6, 200)]
    assert codes(found) == {"missing_values", "dead_node"}
    assert not found.weight.sel(node="7").any()


def test_a_class_of_one_sample_counts_as_an_error():
    states, labels = clouds(200, noise=0.1)
    labels[0] = 9
    found = classify(recording(states), labels)
    assert (found.accuracy, codes(found)) == (199 / 200, {"rare_class"})


def test_one_segment_for_each_class_is_refused_unless_its_rows_are_independent():
    states, labels = clouds(200, noise=0.1)
    rec = recording([states[labels == label] for label in range(4)])
    with pytest.raises(PhysrcError, match="--independent"):
        classify(rec, np.sort(labels))
    assert classify(rec, np.sort(labels), independent=True).accuracy == 1
    assert classify(recording(states, segment=np.arange(200) // 150), labels).accuracy == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": np.zeros(60)}, "nothing to tell apart"),
        ({"labels": np.linspace(0, 1, 60)}, "score_tasks"),
        ({"labels": np.arange(59) % 2}, "59 labels"),
        ({"labels": [None] * 60}, "No sample"),
        ({"labels": "class"}, "is a str"),
        ({"labels": np.ones((60, 3))}, "one-hot"),
        ({"read": "mean"}, "no segments"),
        ({"groups": np.arange(60) // 30}, "more groups"),
        ({"groups": [None, *range(59)]}, "no group"),
        ({"groups": np.arange(60), "independent": True}, "with groups"),
        ({"test_labels": [0, 1]}, "both"),
        ({"folds": 2}, "at least 3"),
    ],
)
def test_what_cannot_be_classified_is_refused(options, message):
    with pytest.raises(PhysrcError, match=message):
        classify(recording(clouds(60)[0]), **{"labels": np.arange(60) % 2} | options)


def test_a_test_recording_is_scored_by_the_readout_of_the_whole_training():
    (states, labels), (others, truth) = clouds(), clouds(400, seed=1)
    test = recording(
        1000 * others[:, ::-1], 1000 * others, nodes=range(11, -1, -1), units="mV", input_units="mV"
    )
    rec = recording(states, states, units="V", input_units="V")
    found = classify(rec, labels, test=test, test_labels=truth)
    expected = (others @ found.weight.values + found.intercept.values).argmax(axis=1)
    assert np.array_equal(found.prediction, expected)
    assert found.accuracy == found.accuracy_input == np.mean(expected == truth)
    assert found.accuracy_cross_validated == classify(rec, labels).accuracy
    with pytest.raises(PhysrcError, match="training lacks"):
        classify(rec, labels, test=test, test_labels=truth + 1)


def test_a_set_that_is_shown_again_stays_together_without_an_input():
    random = np.random.default_rng(0)
    states, labels = random.normal(size=(100, 120)), random.integers(2, size=100)
    shown = np.arange(370) % 100
    found = classify(recording(states[shown] + random.normal(0, 0.01, (370, 120))), labels[shown])
    assert (found.fold.values == found.fold.values[shown]).all()
    assert found.accuracy_lower < 0.5
    cycled = classify(recording(states), np.arange(100) % 4)
    assert (cycled.kept_whole, codes(cycled)) == ("sample", set())


def test_a_one_hot_matrix_may_hold_minus_one_for_the_other_classes():
    labels = np.arange(60) % 3
    assert classify(recording(np.eye(3)[labels]), 2 * np.eye(3)[labels] - 1).truth.values.tolist() == [
        *labels
    ]
