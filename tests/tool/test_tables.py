"""Text tables, as programs and people write them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TABLE = [[1.5, -2, 1234.5], [0.25, 5, 6]]
OCTAVE = "# Created by Octave\n# name: A\n# type: "
SPELLINGS = {
    "commas": "1.5,-2,1234.5\n0.25,5,6\n",
    "commas and spaces": "1.5, -2, 1234.5\n.25, +5, 6.",
    "tabs": "1.5\t-2\t1234.5\n0.25\t5\t6\n",
    "tabs mixed with spaces": "1.5\t-2 1234.5\n 0.25  5 \t6 \n",
    "MATLAB -ascii": "   1.5000000e+00  -2.0000000e+00   1.2345000e+03\n   2.5e-01   5   6\n",
    "Excel CSV UTF-8": "\ufeff1.5,-2,1234.5\r\n0.25,5,6\r\n",
    "old Macintosh": "1.5,-2,1234.5\r0.25,5,6\r",
    "semicolons": "1.5;-2;1234.5\n0.25;5;6\n",
    "decimal commas": "1,5;-2;1234,5\r\n0,25;5;6\r\n",
    "decimal commas and tabs": "1,5\t-2\t1234,5\n0,25\t5\t6\n",
    "thousands points": "1,5;-2;1.234,5\n0,25;5;6\n",
    "thousands commas": '1.5,-2,"1,234.5"\n0.25,5,6\n',
    "thousands spaces": "1,5;\u22122;1\u00a0234,5\n0,25;5;6\n",
    "quotes": '"1.5","-2","1234.5"\n"0.25","5","6"\n',
    "blank lines": "\n\n1.5,-2,1234.5\n\n,,\n0.25,5,6\n\n",
    "trailing delimiters": "1.5,-2,1234.5,\n0.25,5,6,\n",
    "header": "x,y,z\n1.5,-2,1234.5\n0.25,5,6\n",
    "title and header": 'Weights of layer 3;;\n"a; b";c 2;d\n1,5;-2;1234,5\n0,25;5;6\n',
    "title made of the letters in numbers": "a fine idea\n1.5,-2,1234.5\n0.25,5,6\n",
    "header in a legacy encoding": b"Gr\xf6\xdfe,y,z\n1.5,-2,1234.5\n0.25,5,6\n",
    "NumPy comments": "# x y z\n1.5 -2 1234.5\n0.25 5 6\n# the end\n",
    "sep line": "sep=;\n1,5;-2;1234,5\n0,25;5;6\n",
    "pandas": ",0,1,2\n0,1.5,-2.0,1234.5\n1,0.25,5.0,6.0\n",
    "R": '"","V1","V2","V3"\n"1",1.5,-2,1234.5\n"2",0.25,5,6\n',
    "R without quotes": "V1\tV2\tV3\n1\t1.5\t-2\t1234.5\n2\t0.25\t5\t6\n",
    "R after a subset": "V1\tV2\tV3\n7\t1.5\t-2\t1234.5\n3\t0.25\t5\t6\n",
    "R with names": "V1 V2 V3\nx 1.5 -2 1234.5\ny 0.25 5 6\n",
    "pandas with two indices": ",,a,b,c\n0,0,1.5,-2,1234.5\n0,1,0.25,5,6\n",
    "pandas after a filter": ",0,1,2\n7,1.5,-2.0,1234.5\n3,0.25,5.0,6.0\n",
    "pandas with spaces in labels": ",a,b c,d\nNew York,1.5,-2,1234.5\nLe Mans,0.25,5,6\n",
    "pandas with times": ",a,b,c\n2030-01-01 10:00,1.5,-2,1234.5\n2030-01-01 11:00,0.25,5,6\n",
    "R with decimal commas": 'V1 V2 V3\n"x, y" 1,5 -2 1234,5\nz 0,25 5 6\n',
    "a title one word short": "My weights\n1.5 -2 1234.5\n0.25 5 6\n",
    "a margin": "Title,,,\n,1.5,-2,1234.5\n,0.25,5,6\n",
    "Octave": OCTAVE + "matrix \n# rows: 2\n# columns: 3\n 1.5 -2 1234.5\n 0.25 5 6\n\n\n",
}
REFUSALS = {
    "1,2,3\n4,5\n": "line 2 has 2 values, but line 1 has 3",
    "1,2\n\n3,4,5\n": "line 3 has 3 values, but line 1 has 2",
    "1,,3\n4,5,6\n": "line 1, column 2: the cell is empty",
    '1.5\n""\n2.5\n': "line 2, column 1: the cell is empty",
    "1,2\n3,x\n": "line 2, column 2: 'x' is not a number",
    "1O,2\n3,4\n": "line 1, column 1: '1O' is not a number",
    "#N/A,2\n3,4\n": "line 1, column 1: '#N/A' is not a number",
    "1,2\n3,4\nTotal\n": "line 3, column 1: 'Total' is not a number",
    '1,2\n"3,4\n': "line 2: a quote is never closed",
    "1,5;2.5\n3;4\n": "calls for decimal commas",
    "1.000;2\n3;4\n": "line 1, column 1: in '1.000', '.' could be",
    "1,000\t2\n3\t4\n": "line 1, column 1: in '1,000', ',' could be",
    "3,05\n4,25\n": "could be one number or two",
    ",a,b\n0,1.5,\n1,4.5,\n": "line 2, column 3: the cell is empty",
    "a,b\n,1.5\n,4.5\n": "line 2, column 1: the cell is empty",
    '"a"\t"b"\n"1"\t1.5\t\n"2"\t4.5\t\n': "line 2, column 3: the cell is empty",
    "price\n€1.5\n2.25\n": "line 2, column 1: '€1.5' is not a number",
    "1.5,\n4.5,6\n": "line 1, column 2: the cell is empty",
    "1.5\t\n\t2.5\n": "line 1, column 2: the cell is empty",
    "weight\nabout 1.5\n2.25\n": "line 2, column 1: 'about 1.5' is not a number",
    "#NOM?;2\n3;4\n": "line 1, column 1: '#NOM?' is not a number",
    "name,a\nx,1\ny,2\n": "--label-columns",
    OCTAVE + "sparse matrix\n# nnz: 1\n# rows: 3\n# columns: 3\n1 1 5\n": "'sparse matrix'",
    OCTAVE + "diagonal matrix\n# rows: 2\n# columns: 2\n1\n2\n": "'diagonal matrix'",
    OCTAVE + "double_range\n# base, limit, increment\n1 5 1\n": "'double_range'",
    OCTAVE + "matrix\n# ndims: 3\n 1 1 1\n 5\n": "with ndims",
    OCTAVE + "scalar\n1\n\n\n# name: B\n# type: scalar\n2\n": "several variables",
    OCTAVE + "matrix\n# rows: 2\n# columns: 2\n 1 2\n": "say 2x2, but its numbers are 1x2",
    "1,2\n3,NA\n": "'NA' is not a number; write a missing value as nan",
    "<NA>,<NA>\n3,4\n": "line 1, column 1: '<NA>' is not a number",
    "True,False\n": "'True' is not a number; --type bool",
    "1.5,2;3\n": "line 1, column 1: '1.5,2' is not a number",
    ",0,1,2\n": "no row of numbers",
    "1e39,2\n": "1e39 is beyond the range of f32",
    "a,b\n": "no row of numbers",
    "\n# nothing\n": "no numbers",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_same_table(tool, name):
    table = tool.read(tool.file("a.csv", SPELLINGS[name]))
    assert_array_equal(table, np.array(TABLE, "f4"), strict=True)


@pytest.mark.parametrize("text", REFUSALS)
def test_a_bad_table_names_the_place_and_the_cause(tool, text):
    assert REFUSALS[text] in tool.unreadable(tool.file("a.csv", text))


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";"])
def test_savetxt(tool, delimiter):
    array = np.random.default_rng(2).standard_normal((4, 3))
    array[0] = np.nan, np.inf, -np.inf
    np.savetxt(tool.folder / "a.txt", array, delimiter=delimiter, header="a b c")
    assert_array_equal(tool.read("a.txt", "--type", "f64"), array, strict=True)


def test_utf16_is_refused_by_name(tool):
    assert "UTF-16" in tool.unreadable(tool.file("a.txt", "1\t2\n".encode("utf-16")))


@pytest.mark.parametrize(("mark", "value"), [("point", 1.125), ("comma", 1125)])
def test_the_decimal_option_settles_an_ambiguous_table(tool, mark, value):
    assert tool.read(tool.file("a.csv", "1.125;2\n"), "--decimal", mark).tolist() == [[value, 2]]


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("x,y\n1,2\n", "above line 2 as headings"),
        ("1,2\n,\n3,4\n", "all empty, the first on line 2"),
        ("a,b\n,\n1,2\n", "all empty, the first on line 2"),
        ("1,2\n,\n", "all empty, the first on line 2"),
        ("1 2\n \n3 4\n", "all empty, the first on line 2"),
        ("1.5\n\n3.5\n", "blank lines, the first on line 2"),
        ("\n1.5\n3.5\n", "blank lines, the first on line 1"),
        ("1.5\n3.5\n\n", "blank lines, the first on line 3"),
        ("1.5,2,\n3.5,4,\n", "empty cells after column 2"),
        (",1.5\n,3.5\n", "first column, whose cells are all empty"),
        ("1.5  3\n4.5  6\n", "spare spaces"),
        ("about 1.5\n2.25\n", "down to 'about 1.5'"),
        ("V1\tV2\n1\t1.5\t2\n2\t4.5\t0\n", "1 column as labels"),
        ("16777217,1\n", "rounds 16777217"),
        ("1e-60,1\n", "1e-60 is too small for f32"),
    ],
)
def test_what_is_dropped_or_rounded_is_mentioned(tool, text, remark):
    assert remark in tool.run("op", "copy", tool.file("a.csv", text), "--device=cpu").stderr


HEADER, LABELS = "--header-rows", "--label-columns"
DOUBTS = {
    "0,1\n5,7\n8,9\n": (HEADER, 1, [[5, 7], [8, 9]]),
    "0\n1.5\n": (HEADER, 1, [[1.5]]),
    "2019,2020\n1.5,2.5\n": (HEADER, 1, [[1.5, 2.5]]),
    '"1.5","2"\n3,4\n': (HEADER, 1, [[3, 4]]),
    "id,a\n0,5\n1,7\n": (LABELS, 1, [[5], [7]]),
    "a,b\n0.5,5,6\n1.5,7,8\n": (LABELS, 1, [[5, 6], [7, 8]]),
    "1 5\n2 7\n": (LABELS, 1, [[5], [7]]),
    "7,1.5\n3,2.5\n": (LABELS, 1, [[1.5], [2.5]]),
    '"7" 5\n"3" 7\n': (LABELS, 1, [[5], [7]]),
    ",a\n#1,5\nx,7\n": (LABELS, 1, [[5], [7]]),
    "Title\n1,2\n2,5\n": (LABELS, 0, [[1, 2], [2, 5]]),
    "#1,5\n#2,6\n3,7\n": (LABELS, 1, [[5], [6], [7]]),
    "2019,2020,2021\n3,4,7\n": (HEADER, 1, [[3, 4, 7]]),
    "-1,5\n6,25e-2\n": ("--decimal", "comma", [[-1.5], [0.0625]]),
    "1,5\n3,25\n": ("--decimal", "comma", [[1.5], [3.25]]),
}


@pytest.mark.parametrize("text", DOUBTS)
def test_a_doubt_is_mentioned_with_the_flag_that_settles_it(tool, text):
    flag, value, meant = DOUBTS[text]
    table, said = tool.read_aloud(tool.file("a.csv", text))
    assert table.tolist() != meant
    assert flag in said
    assert tool.read("a.csv", flag, value).tolist() == meant


@pytest.mark.parametrize(
    ("text", "options", "value"),
    [
        (",a\nrun 1,5\n", (), 5),
        ("V1\nrun 1,5\n", (), 1.5),
        ("run 1,2.5\n", (LABELS, 1), 2.5),
        ("run 1,5\n", (LABELS, 1, "--decimal", "point"), 5),
        ("run 1,5\n", (LABELS, 1, "--decimal", "comma"), 1.5),
        ("run 1,234\n", (LABELS, 1, "--decimal", "point"), 1234),
    ],
)
def test_a_space_in_a_label_is_no_delimiter(tool, text, options, value):
    assert tool.read(tool.file("a.csv", text), *options).tolist() == [[value]]


def test_a_comma_that_could_end_a_label_is_mentioned(tool):
    assert "--decimal point" in tool.read_aloud(tool.file("a.csv", "run 1,5\n"), LABELS, 1)[1]


def test_flags_keep_every_cell_without_a_word(tool):
    table, said = tool.read_aloud(tool.file("a.csv", "0,1\n1,5\n"), HEADER, 0, LABELS, 0)
    assert (table.tolist(), said) == ([[0, 1], [1, 5]], "")
    assert "leaves none" in tool.unreadable("a.csv", HEADER, 2)
    assert "leaves none" in tool.unreadable("a.csv", LABELS, 2)


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n3,4\n",
        "0 1 2 3\n",
        "\ufeff1.5\n0e-60\n",
        "# a b\n1.5 2\n\n3.5 4\n\n",
        " 1.5e+00 2.0e+00\n 3.5e+00 4.0e+00\n",
        "####\n%% a b\n1.5 2\n",
        OCTAVE + "bool matrix\n# rows: 1\n# columns: 2\n 0 1\n",
        OCTAVE + "matrix\n# rows: 2\n# columns: 1\n 0\n 1\n\n\n",
    ],
)
def test_a_plain_table_is_read_without_a_word(tool, text):
    assert tool.read_aloud(tool.file("a.txt", text))[1] == ""


@pytest.mark.parametrize(
    "text",
    [
        " (1.5e+00-2.0e-01j)  (0.0e+00+3.0e+00j)  (4.0e+00+0.0e+00j)\n",
        ",0,1,2\n0,(1.5-0.2j),3j,(4+0j)\n",
        "1.5-0.2i,0+3i,4\n",
    ],
)
def test_complex_tables(tool, text):
    values = np.array([[1.5 - 0.2j, 3j, 4]])
    assert_array_equal(tool.read(tool.file("a.csv", text)), values.astype("c8"), strict=True)
    assert_array_equal(tool.read("a.csv", "--type=c128"), values, strict=True)
    assert "it is complex" in tool.unreadable("a.csv", "--type=f64")
    assert_array_equal(np.loadtxt(tool.write(values, "b.txt"), complex, ndmin=2), values)


def test_complex_numbers_with_decimal_commas(tool):
    name = tool.file("a.csv", '"";"V1";"V2"\n"1";1,5-2i;0+0,25i\n')
    assert tool.read(name).tolist() == [[1.5 - 2j, 0.25j]]


def test_integers_come_straight_from_their_digits(tool):
    name = tool.file("a.csv", "9007199254740993,-9223372036854775808,2.5,3.5\n")
    assert tool.read(name, "--type", "i64").tolist() == [[2**53 + 1, -(2**63), 2, 4]]
    assert "column 1: 9007199254740993 is beyond" in tool.unreadable(name, "--type", "i32")
