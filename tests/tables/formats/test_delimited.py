import io

import numpy as np
import pandas as pd
import pytest

from linsep.errors import InvalidData, MalformedBody, UnsupportedFormat
from linsep.request.upload import Upload
from tests.tables.files import build_schema, get_labels, make_xlsx_upload, read_dataset, read_points

CLEAN = "w,h,label\n1.5,2,a\n3,4000,b\n-5,6.25,a\n"
POINTS = [[1.5, 2], [3, 4000], [-5, 6.25]]
WITHOUT_HEADER = CLEAN.partition("\n")[2]

VARIANTS_WITH_HEADER = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": "   w     h  label\n 1.5     2  a\n   3  4000  b\n  -5  6.25  a\n",
    "aligned with tabs": "w\t\th\tlabel\n1.5\t2\t\ta\n3 \t4000\tb\n-5\t\t6.25\ta\n",
    "spaces around cells": CLEAN.replace(",", " , "),
    "quotes after spaces": 'w, h, "label"\n"1.5", "2", "a"\n3, 4000, "b"\n-5, 6.25, "a"\n',
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'w,h,label\n"1,5",2,a\n3,4000,b\n-5,"6,25",a\n',
    "thousands commas": CLEAN.replace("4000", '"4,000"'),
    "thousands points": "w;h;label\n1,5;2;a\n3;4.000;b\n\u22125;6,25;a\n",
    "empty rows": "\nw,h,label\n\n1.5,2,a\n,,\n3,4000,b\n   \n-5,6.25,a\n,,\n\n",
    "a title": "Sizes, as measured\n\n" + CLEAN,
    "a padded title": "Sizes,,\nBy,Ann,\n,,\n" + CLEAN,
    "a sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "an empty last column": CLEAN.replace("\n", ",\n"),
    "a delimiter after the data only": "w,h,label\n" + WITHOUT_HEADER.replace("\n", ",\n"),
    "the label first, in capitals": "LABEL,w,h\na,1.5,2\nb,3,4000\na,-5,6.25\n",
    "pandas' index": ",w,h,label\n0,1.5,2,a\n1,3,4000,b\n7,-5,6.25,a\n",
    "pandas' index, saved twice": ",Unnamed: 0,w,h,label\n0,0,1.5,2,a\n1,1,3,4000,b\n2,7,-5,6.25,a\n",
    "R's write.csv": '"","w","h","label"\n"1",1.5,2,"a"\n"2",3,4000,"b"\n"3",-5,6.25,"a"\n',
    "R's write.table": '"w" "h" "label"\n"1" 1.5 2 "a"\n"2" 3 4000 "b"\n"3" -5 6.25 "a"\n',
    "R's write.table, shuffled": '"w" "h" "label"\n"7" 1.5 2 "a"\n"2" 3 4000 "b"\n"5" -5 6.25 "a"\n',
    "numpy's header": "# " + CLEAN,
    "numpy's header, with spaces": "# " + CLEAN.replace(",", " "),
}


@pytest.mark.parametrize("text", VARIANTS_WITH_HEADER.values(), ids=VARIANTS_WITH_HEADER)
def test_ordinary_variations_give_the_clean_table(text):
    data = read_dataset(text)
    assert (data.points.to_array().tolist(), data.features, get_labels(data)) == (POINTS, ["w", "h"], ["a", "b", "a"])
    assert data.row_numbers is None
    if ",,\n3" not in text:
        assert read_points(text, build_schema(["h", "w"])).tolist() == [row[::-1] for row in POINTS]


@pytest.mark.parametrize(
    "text",
    [
        WITHOUT_HEADER,
        "Sizes\n" + WITHOUT_HEADER,
        "# made by a script\n" + WITHOUT_HEADER.replace(",", " "),
        WITHOUT_HEADER.replace("\n", ",\n"),
    ],
)
def test_no_header(text):
    data = read_dataset(text)
    assert (data.points.to_array().tolist(), data.features) == (POINTS, ["x1", "x2"])


def test_aligned_cells_may_hold_single_spaces():
    data = read_dataset("sepal length  sepal width  kind\n1.5           2            big cat\n3             4  dog\n")
    assert (data.features, get_labels(data)) == (["sepal length", "sepal width"], ["big cat", "dog"])
    assert data.points.to_array().tolist() == [[1.5, 2], [3, 4]]
    assert read_dataset("x  y  label\n1  5  big cat\n2  4  big dog\n").points.to_array().tolist() == [[1, 5], [2, 4]]


@pytest.mark.parametrize("delimiter", [",", ", ", ";", "\t", "|"])
@pytest.mark.parametrize("header", [[], ["term", "x", "kind"], ["loan term", "x", "kind"]])
@pytest.mark.parametrize("cells", [("36 months", "60 months"), ("1 to 5 years", "6 to 9 years")])
def test_spaces_in_cells_are_not_delimiters(delimiter, header, cells):
    rows = [header, *([cells[row % 2], f"{row}.5", "ab"[row // 3]] for row in range(6))]
    data = read_dataset("\n".join(map(delimiter.join, rows)))
    assert [category.values for category in data.recipe.categories.values()] == [list(cells)]
    assert (len(data.features), get_labels(data)) == (3, list("aaabbb"))


@pytest.mark.parametrize("text", ["1,5 2 a\n3,5 4 b\n", '"1,5" "2,0" "a"\n"3,5" "4,0" "b"\n', "1.5 2\ta\n3.5 4\tb\n"])
def test_spaces_between_numbers_are_delimiters(text):
    assert read_dataset(text).points.to_array().tolist() == [[1.5, 2], [3.5, 4]]


def test_a_column_of_true_and_false_is_ones_and_zeros():
    text = "w,red,label\n5,True,a\n3,FALSE,b\n4,NA,b\n"
    for body in (text, make_xlsx_upload(["w", "red", "label"], [5, True, "a"], [3, False, "b"])):
        assert read_dataset(body, "missing=drop").points.to_array().tolist() == [[5, 1], [3, 0]]
    assert read_dataset(text, "missing=drop&categorical=red").features == ["w", "red=false", "red=true"]
    assert read_points("red\ntrue\nfalse\n", build_schema(["red"])).tolist() == [[1], [0]]
    with pytest.raises(InvalidData, match="Line 3, column 'w' is 'True'"):
        read_dataset("w,label\n2.5,a\nTrue,b\n")


def test_a_short_row_counter_gets_a_note():
    assert [note.code for note in read_dataset("0,5,a\n1,3,a\n2,5,b\n3,4,b\n", "label=3").notes] == ["row-counter"]
    saved_twice = ",index,w,label\n0,0,5,a\n1,1,3,a\n2,2,5,b\n3,3,4,b\n"
    assert [note.code for note in read_dataset(saved_twice).notes] == ["columns-skipped"]


def test_labels_from_savetxt_match_a_models_integers():
    np.savetxt(text := io.StringIO(), [[0.5, 10], [2.5, -1]])
    assert get_labels(read_dataset(text.getvalue(), schema=build_schema(["w"], classes=[-1, 10]))) == [10, -1]


@pytest.mark.parametrize("width", [2, 3])
def test_numbered_columns_are_not_classified_as_a_row(width):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3, width)))
    text = frame.to_csv(index=False)
    schema = build_schema(["w", "h", "d"][:width])
    with pytest.raises(InvalidData, match="header=true"):
        read_points(text, schema)
    assert np.array_equal(read_points(text, schema, "header=true"), frame)
    assert np.array_equal(read_points(frame.to_csv(), schema), frame)


def test_skip_lines_and_delimiter_override_detection():
    assert read_dataset("1,2,3\n" + CLEAN, "skip_lines=1&delimiter=comma").points.to_array().tolist() == POINTS


def test_layouts_of_published_data_sets():
    id_then_label = read_dataset("84,M,17.9,10.3\n85,B,20.5,17.7\n", "label=2&ignore=1")
    assert (id_then_label.points.to_array().tolist(), get_labels(id_then_label)) == (
        [[17.9, 10.3], [20.5, 17.7]],
        ["M", "B"],
    )
    assert id_then_label.features == ["x1", "x2"]

    census = read_dataset(
        "39, State, <=50K\n50, ?, >50K\n?, Own, >50K\n38, Private, >50K\n", "categorical=auto&missing=drop"
    )
    assert census.features == ["x1", "x2=Private", "x2=State"]
    assert census.points.to_array().tolist() == [[39, 0, 1], [38, 1, 0]]

    assert get_labels(read_dataset("0.2,5.1,'-1'\n0.1,-0.1,'1'\n")) == [-1, 1]


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("400,410,label\n1,2,a\n3,4,b\n", ["400", "410"]),
        ("0,1,kind\n1.5,2,0\n3,4,1\n", ["0", "1"]),
        (",0,1,2\n0,1.5,2,0\n1,3,4,1\n", ["0", "1"]),
        ("# of rooms,kind\n1,a\n2,b\n", ["# of rooms"]),
        ("cap,kind\nx,e\nx,p\n", ["cap=x"]),
        ("x,e\nx,p\nx,e\n", ["x1=x"]),
        ("a,label\na,e\nb,p\n", ["a=a", "a=b"]),
        ("x,target\nx,decoy\nx,target\n", ["x1=x"]),
        ("0,0,no\n0,1,yes\n1,0,yes\n1,1,yes\n", ["x1", "x2"]),
    ],
)
def test_the_header_is_distinguished_from_data(text, features):
    assert read_dataset(text, "categorical=auto").features == features


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        ("0,1,2\n5,6,0\n7,8,1\n", "header=true", [[5, 6], [7, 8]]),
        ("400,410,kind\n" + "5,6,a\n7,8,b\n" * 3, "header=true", [[5, 6], [7, 8]] * 3),
        ("400,410,kind\n5,6,a\n7,8,b\n1,1,a\n", "header=true", [[5, 6], [7, 8], [1, 1]]),
        ("650,400,520,kind\n" + "5,6,1,a\n7,8,1,b\n" * 9, "header=true", [[5, 6, 1], [7, 8, 1]] * 9),
        ("x;label\n1.234;a\n987;b\n", "decimal=comma", [[1234], [987]]),
        ("x;label\n1,234;a\n987;b\n", "decimal=comma", [[1.234], [987]]),
        ('x,label\n"1,234",a\n987,b\n', "decimal=point", [[1234], [987]]),
        ("x;label\n" + "1;a\n" * 200 + "1.234;b\n", "decimal=point", [[1]] * 200 + [[1.234]]),
        ("".join(f"{row},7,{row % 2}\n" for row in range(12)), "index=true", [[7]] * 12),
        ("x;label\n4;5;a\n9;5;b\n2;5;b\n", "index=true", [[5]] * 3),
        ("x,label\n1,5,a\n2,5,b\n", "index=true", [[5], [5]]),
    ],
)
def test_an_ambiguous_file_is_rejected_until_an_option_resolves_it(text, option, expected):
    with pytest.raises(InvalidData, match=option.partition("=")[0]):
        read_dataset(text)
    assert read_dataset(text, option).points.to_array().tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T\n\nw,h,label\n1,2,a\n\n,,\n3,?,b\n", "Line 7, column 'h' is missing.*missing=drop"),
        ('w,label\n1,"a\nb"\nNA,c\n', "Line 4, column 'w' is missing"),
        ("w,label\n1,a\n2,\n", "Line 3, column 'label' is missing"),
        ("1,2,a\n3,,b\n", "Line 2, column 2 is missing"),
        ("w,h,label\n1,2,a\n3,b\n4,5,a\n", "Line 3 has 2 cells, but the header has 3"),
        ("w,h,label\n1,5,2,5,a\n3,5,4,5,b\n", "Line 2 has 5 cells, but the header has 3"),
        ("1,2\n3,4,b\n5,6,a\n", "Line 1 has 2 cells"),
        ("1 2 a\n2 3 4 b\n5 6 b\n", "Line 2 has 4 cells"),
        ("w,c,label\n1,red,a\n2,blue,b\n", "Line 2, column 'c' is 'red'.*ignore=c.*categorical=c"),
        ("1,oops,a\n3,4,b\n5,6,a\n", "Line 1, column 2 is 'oops'"),
        ("w,h,label\ncm,cm,\n1,2,a\n3,4,b\n", "Line 2, column 'w' is 'cm'"),
        ("w;label\n1,5;a\n2.5;b\n", "Line 3, column 'w' is '2.5', but the decimal mark is ','"),
        ("w,label\n1e999,a\n2,b\n", "Line 2, column 'w' is '1e999'.*too large"),
        ("t,label\n1,a\n1700000000000000001,b\n", "Line 3, column 't'.*Subtract an offset"),
        ("w,label,\n1,a,\n2,b,check\n", "Line 3, column 3 is 'check'.*ignore=3"),
        ("w,w,label\n1,2,a\n3,4,b\n", "Columns 1, 2 are each named 'w'"),
        ("w,h,label\n", "no rows"),
        (CLEAN.replace("\n", ""), "--data-binary"),
    ],
)
def test_an_error_names_the_line_and_the_cause(text, message):
    with pytest.raises(InvalidData, match=message):
        read_dataset(text, "missing=error&categorical=none")


@pytest.mark.parametrize("closed_later", ["b", '"b"', 'b"'])
def test_an_unclosed_quote_is_rejected(closed_later):
    with pytest.raises(MalformedBody, match="Line 4 opens a quote"):
        read_dataset(f'w,label\n1,a\n2,b\n3,"a\n4,{closed_later}\n5,b\n')


def test_a_declared_charset_is_used_and_none_is_guessed():
    text = "größe,label\n1,a\n2,b\n"
    for charset in ("windows-1252", "utf-16"):
        assert read_dataset(Upload(text.encode(charset), f"text/csv; charset={charset}")).features == ["größe"]
        with pytest.raises(MalformedBody, match=r"Line 1 is not valid UTF-8.*charset="):
            read_dataset(Upload(text.encode(charset), "text/csv"))
    with pytest.raises(UnsupportedFormat, match="charset"):
        read_dataset(Upload(b"1,a\n", "text/csv; charset=klingon"))


def test_prediction_rows_are_never_dropped():
    with pytest.raises(InvalidData, match="Line 2, column 'w' is missing"):
        read_points("w,h\n,\n3,4\n", build_schema(["w", "h"]))
    with pytest.raises(InvalidData, match="Line 3, column 'w' is missing"):
        read_points("w,h\n1,2\n,\n3,4\n", build_schema(["w", "h"]))
    with pytest.raises(InvalidData, match="Line 3, column 'w' is missing"):
        read_points("w\n1\n\n3\n", build_schema(["w"]))
    with pytest.raises(InvalidData, match="--data-binary"):
        read_points("1,23,4", build_schema(["w", "h"]))


@pytest.mark.parametrize(
    ("text", "features", "expected"),
    [
        ("0,1\n0.5,2\n", ["w", "h"], [[0, 1], [0.5, 2]]),
        ("0,1,2\n", ["w", "h", "d"], [[0, 1, 2]]),
        ("1,2", ["w", "h"], [[1, 2]]),
        ("2020,2019\n1,2\n", ["2019", "2020"], [[2, 1]]),
        ("w\n1,5\n2,5\n", ["w"], [[1.5], [2.5]]),
        (",w\n0,7\n", ["w"], [[7]]),
    ],
)
def test_the_model_schema_resolves_ambiguous_prediction_input(text, features, expected):
    assert read_points(text, build_schema(features)).tolist() == expected


@pytest.mark.parametrize(("rows", "columns"), [(6, 700), (30_000, 3)])
@pytest.mark.parametrize("has_missing_value", [False, True])
def test_wide_and_tall_files(rows, columns, has_missing_value):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("g")
    if has_missing_value:
        frame.iloc[-1, -1] = np.nan
    frame.insert(1, "label", [f"class {row * 3 // rows}" for row in range(rows)])
    frame.to_csv(text := io.StringIO())
    data = read_dataset(text.getvalue(), "missing=drop")
    frame = frame.dropna()
    assert get_labels(data) == list(frame.pop("label"))
    assert np.array_equal(data.points.to_array(), frame)
