"""Text tables, as programs and people write them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TABLE = [[1.5, -2, 1234.5], [0.25, 5, 6]]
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
    "0,1\n1.5,2.5\n": "column numbers that pandas writes",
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
        ("16777217,1\n", "rounds 16777217"),
    ],
)
def test_what_is_dropped_or_rounded_is_mentioned(tool, text, remark):
    assert remark in tool.run("op", "copy", tool.file("a.csv", text), "--device=cpu").stderr


def test_integers_come_straight_from_their_digits(tool):
    name = tool.file("a.csv", "9007199254740993,-9223372036854775808,2.5,3.5\n")
    assert tool.read(name, "--type", "i64").tolist() == [[2**53 + 1, -(2**63), 2, 4]]
    assert "column 1: 9007199254740993 is beyond" in tool.unreadable(name, "--type", "i32")
