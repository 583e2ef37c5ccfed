import csv
import random
from dataclasses import replace

import pytest
from gmpy2 import mpq

from relucert.formats.data.loading import load_data, save_csv
from relucert.model.errors import InputError

HEADER = "length,mass,kind\n"
BODY = "5.1,1400.25,café\n-4.9,12,café\n7,0.5,tea\n6.4,450,tea\n"
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
POINTS = [["5.1", "1400.25"], ["-4.9", "12"], ["7", "0.5"], ["6.4", "450"]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_data(path, **options)

    return read


def content(data):
    return [(data.point(i), data.label(i)) for i in range(len(data))]


def each_line(text, form):
    return "".join(form.format(line) + "\n" for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "no header": BODY,
    "decimal commas": GERMAN,
    "decimal commas, no header": GERMAN.split("\n", 1)[1],
    "thousands": GERMAN.replace("1400", "1.400"),
    "quoted thousands": CLEAN.replace("1400.25", '"1,400.25"'),
    "quoted decimal commas": each_line(GERMAN.replace(";", '","'), '"{}"'),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "padded semicolons": CLEAN.replace(",", ";\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padding": CLEAN.replace(",", " , "),
    "BOM, no header": "\ufeff" + BODY,
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Drinks, 2024\nTable 1,,\n\n" + CLEAN,
    "title, no header": "Table 1\n" + BODY,
    "separator line": "sep=;\n" + GERMAN,
    "empty columns": each_line(CLEAN, ",{},,"),
    "exponents": CLEAN.replace("5.1", "51E-1").replace("450", "+4.5e+02").replace("0.5", "1/2"),
    "minus sign": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_data(read, form):
    labels = ["café", "café", "tea", "tea"]
    expected = [(tuple(map(mpq, p)), k) for p, k in zip(POINTS, labels, strict=True)]
    assert content(read(SAME[form])) == expected


def test_one_feature_with_a_decimal_comma(read):
    assert content(read("1,5;0\n2,5;1\n")) == [((mpq(3, 2),), "0"), ((mpq(5, 2),), "1")]


def test_a_separator_that_only_labels_or_titles_hold(read):
    assert read("1,2,a;b\n3,4,c\n5,6,a;b\n7,8,c\n").classes == ("a;b", "c")
    assert read("Drinks, 2024\nTotals\n1 2 a\n3 4 b\n").values == (1, 2, 3, 4)


def test_text_beyond_ascii_late_in_a_long_file(read):
    assert read("1,a\n" * 60_000 + "2,é\n").classes == ("a", "é")


REFUSED = [
    ("", "no rows"),
    (HEADER, "no rows"),
    (CLEAN + "1,,tea\n", "row 6, column 'mass': the cell is empty"),
    (CLEAN + "\n\n1,two,tea\n", "row 8, column 'mass': 'two' is not a finite"),
    (CLEAN + "NaN,2,tea\n", "row 6.*'NaN' is not a finite"),
    (CLEAN + "1,-inf,tea\n", "row 6.*'-inf' is not a finite"),
    (CLEAN + "1,2,nan\n", "row 6: the label is 'nan'"),
    (CLEAN + "1,2,\n", "row 6: the label is empty.*--skip-missing"),
    (CLEAN + "1,2\n", "row 6 has 2 cells"),
    (CLEAN + "1,2,3,tea\n", "row 6 has 4 cells"),
    (CLEAN + CLEAN, "row 6.*'length'"),
    (CLEAN + "1e999999999,2,tea\n", "row 6.*exponent"),
    (CLEAN + "9" * 5000 + ",2,tea\n", "row 6.*limit"),
    (CLEAN + '1,2,"tea\n3,4,tea\n', "row 6.*quotes"),
    (CLEAN + '1,2,"tea\n3,4,tea"\n', "row 6.*quotes"),
    ("1,a\n2,a\0\n3,b\n", "row 2.*control character"),
    ("1,a\n" + CLEAN, "row 1 has 2 cells"),
    ("1\n2\n", "row 1 has one cell"),
    ("1,1\n2,1.0\n3,2\n", r"'1' \(row 1\) and '1.0' \(row 2\) are the same number"),
    ("1,234;a\n2;b\n", "row 1.*'1,234' is ambiguous"),
    ("1.234;a\n2;b\n", "row 1.*'1.234' is ambiguous"),
    ("0,5;a\n1.234;b\n", "row 2.*'1.234' is ambiguous"),
    ("1,5;a\n2.5;b\n", "row 1.*decimal comma.*row 2.*decimal point"),
    (",x,kind\n0,5,a\n1,6,b\n", "row 1: column 0.*row numbers"),
    ("x,kind\n0,5,a\n1,6,b\n", "row 1 has 2 cells.*row numbers"),
    ("x,y,kind\n1,5,\n2,6,\n", "row 2: the label is empty"),
    ("0,1,2,3\n5,6,7,0\n6,7,8,1\n", "row 1 may be a header"),
    ("400,410,grade\n5,6,0\n6,7,1\n", "row 1 may be a header.*--label 'grade'"),
    ("a,1,2\nb,3,4\n", "row 1.*--label"),
    (b"\x89PNG\r\n\x1a\n\0\0\xff\xfe" * 9, "not text"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_bad_tables_get_one_line(read, text, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}") as caught:
        read(text)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{row}\n{BODY}"
            for row in (
                "5.l,2,tea", "five,2,new", ",2,tea", "1,2", "1,2,", "1,tea", "1;2;tea", "1 2 tea",
                "NA,NA,tea", "?,?,new", "nan,nan,tea", "5.l,2.O,new", "1,2,3,tea", "5.1", "tea",
                "one,two,tea", f"1,2,tea\n{HEADER}",
            )
        ),
        *(f"{row}\n1,a\n2,b\n" for row in ("5.l,a", "five,a", "O.5,c", "5x,c", ",a", "x5,a")),
        "five,0\n1,0\n2,1\n",
    ],
)  # fmt: skip
def test_a_spoilt_first_row_is_never_passed_over(read, text):
    with pytest.raises(InputError, match=r"row [12]\b"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"Title\n\n{CLEAN}7.0,.5,café\n", "row 6 and row 8 are equal.*'tea' and 'café'.*--skip-c"),
        ("1,a\n2,a\n", "one class only, 'a'"),
    ],
)
def test_data_without_a_separation_loads_and_says_why_it_has_none(read, text, message):
    data = read(text)
    with pytest.raises(InputError, match=f"table: .*{message}"):
        _ = data.separation


def test_no_single_slip_in_the_first_row_loses_it(read):
    for first, rest in (
        ("5.1,a", "1,a\n2,b\n"),
        ("5,3,0", "1,2,0\n2,3,1\n"),
        ("5,0", "1,0\n2,1\n"),
    ):
        slips = {
            first[:k] + key + first[k + gone :]
            for k in range(len(first))
            for gone in (0, 1)
            for key in ("", "x", " ", ",", ";", ".", "-", '"')
        }
        for slip in sorted(slips):
            try:
                kept = len(read(f"{slip}\n{rest}"))
            except InputError:
                continue
            assert kept == 3, slip


@pytest.mark.parametrize("label", ["kind", "KIND", 0, "0", -3])
def test_label_column(read, label):
    data = read("Kind,x,y\nb,1,2\na,3,5\n", label=label)
    assert content(data) == [((1, 2), "b"), ((3, 5), "a")]
    assert data.feature_names == ("x", "y")


@pytest.mark.parametrize(
    ("text", "label", "message"),
    [
        (CLEAN, "sort", "'length', 'mass', 'kind'"),
        (CLEAN, 3, "numbered 0 to 2"),
        (BODY, "kind", "no header"),
        (BODY, "café", "row 1"),
        ("a,a,b\n1,2,3\n", "a", "2 columns are named"),
    ],
)
def test_bad_label_column(read, text, label, message):
    with pytest.raises(InputError, match=message):
        read(text, label=label)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("400,410,grade\n5,6,0\n6,7,1\n", "grade"),
        ("label,1x1,1x2\n0,5,6\n1,6,7\n", 0),
        ("x1,x2,y\n5,6,n\n6,7,y\n", "y"),
    ],
)
def test_headers_that_resemble_data(read, text, label):
    assert [point for point, _ in content(read(text, label=label))] == [(5, 6), (6, 7)]


def test_saved_files_read_back_equal_and_hold_no_formula(tmp_path):
    r = random.Random(0)
    numbers = ["1/3", "-1e-40", "1.234", "1e300", 0.1, 7]
    texts = [
        "=1+1",
        "-1",
        "+a",
        "@x",
        "007",
        "1/2",
        "'=2",
        "'q'",
        'a,"b";c',
        "é\tx",
        "label",
        "2.0",
    ]
    path = tmp_path / "saved.csv"
    for _ in range(60):
        features = r.randrange(3)
        points = [[k, *r.sample(numbers, features)] for k in range(3)]
        data = load_data((points, r.sample(texts, 3)))
        data = replace(data, feature_names=tuple(r.sample(texts, features + 1)))
        save_csv(data, path)
        again = load_data(path)
        assert (content(again), again.feature_names) == (content(data), data.feature_names)
        header, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        cells = {*header, *(row[-1] for row in rows)} - {"-1"}
        assert not any(cell[0] in "=+-@0123456789" for cell in cells)


def test_a_label_that_a_csv_cannot_keep_is_refused(tmp_path):
    with pytest.raises(InputError, match="blank space"):
        save_csv(load_data(([0, 1], ["a ", "a"])), tmp_path / "saved.csv")
    assert not list(tmp_path.iterdir())
