"""Tables of pulse words, from the file to the Walsh expansion."""

import gzip
import itertools
import json

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from scipy.linalg import hadamard

import physrc
from physrc.core.findings import read_findings


def words_of(bits):
    return [f"{number:0{bits}b}" for number in range(2**bits)]


def signs_of(bits):
    return 2.0 * np.array([list(word) for word in words_of(bits)], float) - 1


def table_of(states, bits=None):
    """(repeat, word, node) as rows."""
    states = np.asarray(states).reshape(-1, *np.shape(states)[-2:])
    table = pd.DataFrame(np.concatenate(states)).add_prefix("x")
    return table.assign(pulse=words_of(bits or states.shape[1].bit_length() - 1) * len(states))


def analyze(table, **options):
    return physrc.analyze(physrc.load(table, words="pulse", **options))


def codes(result):
    return [finding.code for finding in read_findings(result)]


def truth(clean, noise):
    """C_d, Φ_d and γ_d of one reading, by a Hadamard matrix."""
    coefficients = hadamard(len(clean)) @ clean / len(clean)
    degrees = np.array([number.bit_count() for number in range(len(clean))])
    parts = [coefficients[degrees == d].T @ coefficients[degrees == d] for d in range(1, degrees[-1] + 1)]
    total, energy = sum(parts) + noise, np.array([np.trace(part) for part in parts])
    capacity = [np.trace(np.linalg.solve(total, part)) for part in parts]
    return np.array(capacity), energy / np.trace(total), energy / max(np.trace(noise), 1e-300)


@pytest.mark.parametrize("seed", range(8))
def test_chosen_products_of_bits_return_their_degrees_exactly(seed):
    random, bits = np.random.default_rng(seed), 3 + seed % 5
    every = [c for d in range(1, bits + 1) for c in itertools.combinations(range(bits), d)]
    chosen = [every[index] for index in random.choice(len(every), 5, replace=False)]
    products = np.column_stack([signs_of(bits)[:, factors].prod(axis=1) for factors in chosen])
    mixing = random.normal(size=(5, 7))
    result = analyze(table_of(3 + products @ mixing).sample(frac=1, random_state=seed))
    degrees = [len(factors) for factors in chosen]
    energy = np.bincount(degrees, np.sum(mixing**2, axis=1), bits + 1)[1:] / np.sum(mixing**2)
    assert np.allclose(result.capacity, np.bincount(degrees, minlength=bits + 1)[1:], rtol=0, atol=1e-11)
    assert np.allclose(result.representation_energy, energy, rtol=0, atol=1e-12)
    assert result.snr.isnull().all()
    assert result.words_told_apart.isnull()


@pytest.mark.parametrize(("nodes", "repeats", "noise"), [(1, 6, 0.3), (8, 2, 0.1), (4, 5, 1.0)])
def test_repeats_give_the_true_values_within_their_errors(nodes, repeats, noise):
    random, s = np.random.default_rng(nodes), signs_of(5)
    clean = np.c_[s[:, 4] + 0.5 * s[:, 3], s[:, 0] * s[:, 1]] @ random.uniform(0.6, 1.4, (2, nodes))
    clean = clean * random.choice([-1, 1], nodes) + 0.5 * s[:, [2]] * np.linspace(-1, 1, nodes)
    base = physrc.load(table_of(clean + random.normal(size=(repeats, 32, nodes))), words="pulse")
    scores, false = [], 0
    for _ in range(40):
        offsets = random.normal(size=(repeats, 1, nodes))
        states = clean + offsets + noise * random.normal(size=base.states.shape)
        result = physrc.analyze(base.assign(states=base.states.copy(data=states)))
        names = ("capacity", "representation_energy", "snr")
        wanted = truth(clean, noise**2 * np.eye(nodes))
        scores.append(
            [((result[n] - w) / result[f"{n}_stderr"]).values[:2] for n, w in zip(names, wanted, strict=True)]
        )
        false += int((result.capacity[2:] > 0).sum())
    assert np.abs(np.mean(scores, axis=0)).max() < 0.6
    assert np.std(scores, axis=0).min() > 0.5
    assert np.std(scores, axis=0).max() < 1.5
    assert false <= 2


@pytest.mark.parametrize(("spacing", "apart"), [(8, 16), (3, 8), (1.8, 6), (0.01, 1)])
def test_evenly_spaced_levels_are_told_apart_as_their_noise_allows(spacing, apart):
    """One reading errs in under 1% of cases between levels 4.65 deviations apart."""
    noise = np.random.default_rng(0).normal(size=(300, 16, 1))
    assert analyze(table_of(spacing * np.arange(16)[:, None] + noise)).words_told_apart == apart


def test_each_word_is_held_to_its_own_noise():
    levels, deviations = np.array([0, 1, 30, 40.0]), np.array([0.05, 0.05, 4, 4])
    states = (levels + deviations * np.random.default_rng(0).normal(size=(4000, 4)))[..., None]
    assert analyze(table_of(states)).words_told_apart == 3


def test_two_nodes_tell_apart_what_one_cannot():
    clean = np.c_[np.arange(16) // 4, np.arange(16) % 4]
    table = table_of(clean + 0.05 * np.random.default_rng(0).normal(size=(8, 16, 2)))
    assert [analyze(table, nodes=nodes).words_told_apart for nodes in ("x0", "x*")] == [4, 16]


def test_identical_repeats_have_no_noise():
    result = analyze(table_of(np.tile(signs_of(3)[:, :2], (3, 1, 1))))
    assert (result.noise_floor, result.words_told_apart) == (0, 4)
    assert np.allclose(result.capacity, [2, 0, 0])


def test_noise_in_many_nodes_is_no_capacity():
    result = analyze(table_of(np.random.default_rng(0).normal(size=(2, 16, 40))))
    assert (result.total_capacity, result.words_told_apart, codes(result)) == (0, 1, ["short_record"])


def test_unequal_repeats_weigh_each_word_alike():
    random, s = np.random.default_rng(0), signs_of(4)
    clean = (s[:, 0] + s[:, 1] * s[:, 2])[:, None]
    table = table_of(clean + 0.01 * random.normal(size=(20, 16, 1)))
    result = analyze(table[(table.index < 32) | (table.pulse > "1010")])
    assert np.allclose(result.capacity, [0.5, 0.5, 0, 0], atol=0.005)
    assert 10 * np.log10(result.snr[0]) == pytest.approx(40, abs=1.5)


def test_an_incomplete_table_gives_no_capacity(tmp_path):
    states = np.arange(16)[:, None] ** 1.5 + 0.01 * np.random.default_rng(0).normal(size=(5, 16, 1))
    result = analyze(table_of(states).query("pulse != '0110'"))
    assert result.capacity.isnull().all()
    assert result.words_told_apart == 15
    assert "(0110)" in read_findings(result)[0].message
    assert "15 of 15" in physrc.report(result, tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_bit_that_never_changes_is_no_input():
    table = table_of(signs_of(3)[:, :2].prod(axis=1, keepdims=True))
    assert np.allclose(analyze(table.assign(pulse="1" + table.pulse + "0")).capacity, [0, 1, 0])


RESPONSE = (np.array([list(word) for word in words_of(4)], float) @ 0.4 ** np.arange(4)[::-1]) ** 1.3


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize(
    "spell", [str, int, lambda word: f"'{word}", lambda word: f"{int(word)}.0", " ".join]
)
@pytest.mark.parametrize("name", ["a.csv", "semicolons.csv", "a.csv.gz", "a.xlsx"])
def test_words_keep_their_leading_zeros(tmp_path, name, spell):
    rows = [["No.", "Pulse", "I [nA]"], *([k + 1, spell(w), RESPONSE[k]] for k, w in enumerate(words_of(4)))]
    text = "\n".join(",".join(map(str, row)) for row in rows)
    text = "A title\n\n" + text.replace(",", ";").replace(".", ",") if "semi" in name else text
    (path := tmp_path / name).write_bytes(gzip.compress(text.encode()) if "gz" in name else text.encode())
    if name.endswith("xlsx"):
        write_workbook(path, {"notes": [["made on", 3]], "data": rows})
    recording = physrc.load(path, words="pulse", exclude="No*")
    assert recording.word.values.tolist() == words_of(4)
    assert np.allclose(recording.states, RESPONSE[:, None], rtol=1e-14)
    assert recording.states.units == "nA"
    assert recording.input[5].values.tolist() == [0, 1, 0, 1]


def test_a_spoilt_first_row_is_no_header(tmp_path):
    rows = [
        f"{word},{'about ' * (word == '0000')}{value}"
        for word, value in zip(words_of(4), RESPONSE, strict=True)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["pulse,I", *rows]))
    with pytest.raises(physrc.PhysrcError, match="line 2 holds 'about"):
        physrc.load(tmp_path / "a.csv", words="pulse")


def test_words_beside_an_array(tmp_path):
    np.savez(tmp_path / "a.npz", pulse=list(map(int, words_of(4))), x=signs_of(4)[:, :3])
    assert np.allclose(analyze(tmp_path / "a.npz").capacity, [3, 0, 0, 0])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["1", "11", "111", "1111"], "too few"),
        (["00", "01", "1", "11"], "same bits"),
        (["00", "01", "12", "11"], "'12'"),
        (["00", "01", None, "11"], "no word"),
        (["0" * 15, "1" * 15] * 2, "limit is 14"),
    ],
)
def test_unclear_words_are_refused(words, cause):
    with pytest.raises(physrc.PhysrcError, match=cause):
        physrc.load(pd.DataFrame({"pulse": words, "x": [1, 4, 2, 3]}), words="pulse")


@pytest.mark.parametrize("seed", range(5))
def test_columns_are_repeats_only_if_they_differ_by_noise_alone(seed):
    noise = 0.01 * np.random.default_rng(seed).normal(size=(16, 6))
    reads = table_of(RESPONSE[:, None] + noise)
    assert physrc.load(reads, words="pulse").states.shape == (6, 16, 1)
    assert physrc.load(reads, words="pulse", each="channel").states.shape == (16, 6)
    nodes = table_of(RESPONSE[:, None] * np.linspace(1, 1.1, 6) + noise)
    assert physrc.load(nodes, words="pulse").states.shape == (16, 6)
    assert physrc.load(nodes, words="pulse", each="repeat").states.shape == (6, 16, 1)
    assert physrc.load(table_of(noise), words="pulse").states.shape == (16, 6)


def test_sheets_are_cycles_only_if_that_is_said(tmp_path):
    rows = [["pulse", "I"], *zip(words_of(4), RESPONSE, strict=True)]
    cycles = write_workbook(tmp_path / "a.xlsx", {"cycle 1": rows, "cycle 2": rows[:-1]})
    assert physrc.load(cycles, words="pulse").states.isnull().sum("time").values.tolist() == [[0], [1]]
    unclear = write_workbook(tmp_path / "b.xlsx", {"A": rows, "B": rows})
    with pytest.raises(physrc.PhysrcError, match="--each repeat"):
        physrc.load(unclear, words="pulse")
    assert physrc.load(unclear, words="pulse", each="channel").node.values.tolist() == ["A/I", "B/I"]


def test_what_needs_steps_is_refused():
    recording = physrc.load(table := table_of(RESPONSE[:, None]), words="pulse")
    with pytest.raises(physrc.PhysrcError, match="table of words"):
        physrc.score_tasks(recording)
    with pytest.raises(physrc.PhysrcError, match="--delays"):
        physrc.analyze(recording, delays={1: 3})
    with pytest.raises(physrc.PhysrcError, match="--detrend"):
        physrc.load(table, words="pulse", detrend=True)


def test_from_inspect_to_a_report(cli, tmp_path):
    states = RESPONSE[:, None] + 0.01 * np.random.default_rng(0).normal(size=(4, 16, 1))
    table_of(states).to_csv(tmp_path / "a.csv", index=False)
    assert "Try: physrc analyze a.csv --words pulse" in cli("inspect", "a.csv").stdout
    assert "--words pulse" in cli("analyze", "a.csv", "--input", "pulse").stderr
    done = cli("analyze", "a.csv", "--words", "pulse", "--json", "-o", "a.nc", "--report", "a.html")
    assert np.allclose(
        json.loads(done.stdout)["capacity"], truth(RESPONSE[:, None], 1e-4 * np.eye(1))[0], atol=0.003
    )
    assert "16 words of 4 bits × 4 repeats" in cli("inspect", "a.nc").stdout


def test_doses_are_no_words(tmp_path):
    doses = np.random.default_rng(0).choice([0, 1, 10, 100, 1000], 200)
    assert physrc.load(pd.DataFrame({"input": doses, "x": np.sqrt(doses)})).input.max() == 1000
