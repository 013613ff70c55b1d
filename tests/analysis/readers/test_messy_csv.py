import csv
import io
import re

import pytest

import hipstream_trace
from tests.support.scene import Scene, pipeline


def resaved(text, change=lambda rows: rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(change(list(csv.reader(io.StringIO(text)))))
    return out.getvalue()


FORMS = {
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "minimal quotes": resaved,
    "all quoted": lambda text: resaved(text, quoting=csv.QUOTE_ALL),
    "semicolons": lambda text: resaved(text, delimiter=";"),
    "tabs": lambda text: resaved(text, delimiter="\t"),
    "lower case": lambda text: resaved(text, lambda rows: [[head.lower() for head in rows[0]], *rows[1:]]),
    "columns reversed": lambda text: resaved(text, lambda rows: [row[::-1] for row in rows]),
    "rows reversed": lambda text: resaved(text, lambda rows: [rows[0], *rows[:0:-1]]),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "empty rows": lambda text: resaved(text, lambda rows: [*rows, [""] * len(rows[0])]),
    "a title": lambda text: "My trace\n\n" + text,
    "no last newline": str.rstrip,
}


def rewrite(folder, change, pattern="*.csv"):
    for file in folder.glob(pattern):
        file.write_bytes(change(file.read_text()).encode())
    return folder


@pytest.mark.parametrize("form", FORMS)
def test_csv_as_people_save_it(save, form):
    clean, messy = (hipstream_trace.load(rewrite(save(pipeline(), "csv"), change)) for change in (str, FORMS[form]))
    assert (messy.metrics(), messy.warnings) == (clean.metrics(), [])
    assert messy.kernels["name"].tolist() == clean.kernels["name"].tolist()


@pytest.mark.parametrize("name", ['say "hi", twice', 'a",1,"b', '5" disk', "two\nlines", "naïve; 名前", ""])
def test_marker_text_that_rocprofv3_does_not_escape(load, name):
    scene = pipeline()
    scene.ranges[0].name = name
    assert load(scene, "csv").ranges["name"].tolist() == [name, "tail"]


def test_timestamps_that_a_spreadsheet_rounded_are_refused(cli, save):
    scene = pipeline()
    folder = rewrite(
        save(scene, "csv"), lambda text: text.replace(str(scene.kernels[1].start), "9.01E+15"), "*kernel_trace.csv"
    )
    done = cli("analyze", folder)
    assert done.status == 2 and "100_kernel_trace.csv: line 3 has Start_Timestamp '9.01E+15': a spreadsheet" in done.err


@pytest.mark.parametrize("lost", [2, 9, 20, 50])
def test_a_last_row_cut_short_is_counted(cli, save, lost):
    folder = rewrite(save(pipeline(), "csv"), lambda text: text[:-lost], "*copy_trace.csv")
    document = cli("analyze", folder, "--json").json
    assert document["metrics"]["copy_count"] == 3 and document["records"]["excluded"] == 1
    assert "truncated_row" in [warning["code"] for warning in document["warnings"]]


def test_a_damaged_row_in_the_middle_is_refused(cli, save):
    folder = rewrite(save(pipeline(), "csv"), lambda text: text.replace(',"Agent 2"', "", 1), "*copy_trace.csv")
    done = cli("analyze", folder)
    assert done.status == 2 and "line 2" in done.err


def test_a_row_of_totals_is_not_read_as_a_call(cli, save):
    totals = '"Total",,,,,72057594039078592,72057594039183592\n'
    done = cli("analyze", rewrite(save(pipeline(), "csv"), lambda text: text + totals, "*hip_api_trace.csv"))
    assert done.status == 2 and "100_hip_api_trace.csv: a row has Domain 'Total' and no Function" in done.err


def test_a_misspelt_agent_type_hides_no_gpu(cli, save):
    padded, misspelt = (
        rewrite(save(pipeline(), "csv"), lambda text, word=word: text.replace('"GPU"', word, 1), "*agent_info.csv")
        for word in (" GPU ", "GPU.")
    )
    assert "Test GPU" in cli("analyze", padded).out
    assert "Agent_Type is 'GPU.'" in cli("analyze", misspelt).err


def warning_codes(cli, folder):
    return [warning["code"] for warning in cli("analyze", folder, "--json").json["warnings"]]


def uneven(origin, kernels):
    scene = Scene(origin=origin)
    for number in range(kernels):
        scene.kernel(137.313 * number, 137.313 * number + 61.737, call=(137.313 * number - 20, 137.313 * number - 15))
    return scene


@pytest.mark.parametrize(("origin", "kernels"), [(9_007_199_254_864_449, 5), (1_798_274_561_745_099_803, 1)])
def test_timestamps_cut_to_15_digits_warn_and_pass_no_gate(cli, save, origin, kernels):
    folder = save(uneven(origin, kernels), "csv")
    assert "timestamps_rounded" not in warning_codes(cli, folder)
    rewrite(folder, lambda text: re.sub(r"(\d{15})(\d+)", lambda number: number[1] + "0" * len(number[2]), text))
    assert "timestamps_rounded" in warning_codes(cli, folder)
    assert cli("check", folder, "span > 0ns").status == 3


def test_a_clock_that_counts_microseconds_is_no_spreadsheet(cli, save):
    assert warning_codes(cli, save(pipeline(origin=9 * 10**15), "csv")) == []
