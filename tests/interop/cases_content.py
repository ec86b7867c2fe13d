"""Cases for the processors that work on attributes, text, JSON and whole FlowFiles."""

import gzip
import json

from comparison import Case, Difference, FlowFile

LINES = "head\none 1\r\ntwo 22\n\nthree 333\n"
ORDER = '{"id":7,"who":{"name":"Zoë"},"tags":["a",{"b":1.5},null],"none":null}'


def having(content: str = "", **attributes: str) -> FlowFile:
    """In a name, `_` stands for `.`. Names travel as HTTP headers, so keep to lower case."""
    named = {name.replace("_", "."): value for name, value in attributes.items()}
    return FlowFile(content.encode(), named)


def fragment(index: int) -> FlowFile:
    return having(
        f"part{index}",
        fragment_identifier="f",
        fragment_index=str(index),
        fragment_count="3",
        segment_original_filename="whole",
    )


def sorted_json(content: bytes) -> object:
    return json.dumps(json.loads(content), sort_keys=True)


# fmt: off
CONTENT_CASES = [
    Case("set and delete", "UpdateAttribute",
         {"b": "${a:toUpper()}-${fileSize}", "Delete Attributes Expression": "tmp.*"},
         [having("abc", a="x", tmp_1="1")], "success"),
    Case("by name", "RouteOnAttribute", {"big": "${n:gt(5)}", "odd": "${n:mod(2):equals(1)}"},
         [having(n="7"), having(n="6"), having(n="2")], "big, odd, unmatched"),
    Case("if all match", "RouteOnAttribute",
         {"Routing Strategy": "Route to 'match' if all match",
          "a": "${n:gt(5)}", "b": "${n:lt(7)}"},
         [having(n="7"), having(n="6")], "matched, unmatched"),
    Case("with a header", "SplitText", {"Line Split Count": "2", "Header Line Count": "1"},
         [LINES], "splits, original"),
    Case("single lines", "SplitText", {"Line Split Count": "1"}, [LINES, ""], "splits, original"),
    Case("by size", "SplitText",
         {"Line Split Count": "0", "Maximum Fragment Size": "14 B",
          "Remove Trailing Newlines": "false"}, [LINES], "splits, original"),
    Case("a short header", "SplitText", {"Line Split Count": "1", "Header Line Count": "3"},
         ["a\n"], "failure"),
    Case("compress", "CompressContent",
         {"Mode": "compress", "Compression Format": "gzip", "Update Filename": "true"},
         [LINES], "success", read=gzip.decompress),
    Case("decompress", "CompressContent",
         {"Mode": "decompress", "Compression Format": "gzip", "Update Filename": "true"},
         [FlowFile(gzip.compress(b"text"), {"filename": "a.gz"}), "plain"], "success, failure"),
    Case("through a program", "ExecuteStreamCommand",
         {"Command Path": "grep", "Command Arguments": "-i;TWO"},
         [LINES, "nothing"], "output stream, nonzero status, original"),
    Case("to attributes", "EvaluateJsonPath",
         {"Destination": "flowfile-attribute", "id": "$.id", "name": "$.who.name",
          "none": "$.none", "absent": "$.absent"}, [ORDER, '{"id":'], "matched, failure"),
    Case("JSON to attributes", "EvaluateJsonPath",
         {"Destination": "flowfile-attribute", "Return Type": "json", "tags": "$.tags",
          "deep": "$..b"}, [ORDER], "matched"),
    Case("an object as a scalar", "EvaluateJsonPath",
         {"Destination": "flowfile-attribute", "who": "$.who"}, [ORDER], "failure"),
    Case("to content", "EvaluateJsonPath", {"who": "$.who"},
         [ORDER, '{"who":"text"}', "{}"], "matched, unmatched"),
    Case("an array", "SplitJson", {"JsonPath Expression": "$.tags"},
         [ORDER, '{"tags":[]}', '{"tags":1}', "{}"], "split, original, failure"),
    Case("to an attribute", "AttributesToJSON", {"Attributes List": "a"},
         [having(a='x"y'), having()], "success"),
    Case("to content", "AttributesToJSON",
         {"Attributes List": "a, absent", "attributes-to-json-regex": "n\\..*",
          "Destination": "flowfile-content", "Null Value": "true"},
         [having(a="x", n_1="1")], "success", read=sorted_json),
    Case("a regex in each line", "ReplaceText",
         {"Regular Expression": r"(\w+) (\d+)", "Replacement Value": "$2=${'$1':toUpper()}${a}"},
         [having(LINES, a="x")], "success"),
    Case("a dollar sign from an attribute", "ReplaceText",
         {"Regular Expression": r"(\d+)", "Replacement Value": "$1 ${a}"},
         [having("12", a="$x")], "success",
         differs=Difference("An attribute's value does not decide whether $1 is a group.",
                            nifi={"success": ["$1 $x"]}, ours={"success": ["12 $x"]})),
    Case("the defaults", "ReplaceText", {}, [LINES, ""], "success"),
    Case("a literal", "ReplaceText",
         {"Replacement Strategy": "Literal Replace", "Regular Expression": ".",
          "Replacement Value": "$1", "Evaluation Mode": "Entire text"}, ["a.b.c"], "success"),
    *(Case(f"{strategy}, {mode}", "ReplaceText",
           {"Replacement Strategy": strategy, "Replacement Value": "<${filename}>",
            "Evaluation Mode": mode}, [LINES, "no end"], "success")
      for strategy in ["Prepend", "Append", "Always Replace"]
      for mode in ["Line-by-Line", "Entire text"]),
    Case("all but the first line", "ReplaceText",
         {"Regular Expression": "e", "Replacement Value": "E",
          "Line-by-Line Evaluation Mode": "Except-First-Line"}, [LINES], "success"),
    Case("groups", "ExtractText", {"pair": r"(\w+) (\d+)", "whole": "tw."},
         [LINES, "nothing"], "matched, unmatched"),
    Case("repeating groups", "ExtractText",
         {"n": r"(\d+)", "Enable repeating capture group": "true",
          "Include Capture Group 0": "false"}, [LINES], "matched"),
    Case("contains", "RouteOnContent",
         {"Match Requirement": "content must contain match", "digits": r"\d", "o": "o"},
         [LINES, "no", "x"], "digits, o, unmatched"),
    Case("matches", "RouteOnContent", {"digits": r"\d+"}, ["12", "12 x"], "digits, unmatched"),
    Case("with delimiters", "MergeContent",
         {"Minimum Number of Entries": "2", "Delimiter Strategy": "Text", "Header File": "[",
          "Demarcator File": ",", "Footer File": "]", "Correlation Attribute Name": "k"},
         [having("1", k="a", own="1"), having("2", k="b"), having("3", k="a", own="3"),
          having("4", k="b")], "merged, original", varying=["filename"]),
    Case("defragment", "MergeContent", {"Merge Strategy": "Defragment"},
         [fragment(2), fragment(0), fragment(1)], "merged, original"),
    Case("counting", "RetryFlowFile", {"maximum-retries": "2", "gave.up": "${filename}"},
         [having(), having(flowfile_retries="1"), having(flowfile_retries="2")],
         "retry, retries_exceeded", varying=["flowfile.retries.uuid"]),
    Case("not a number", "RetryFlowFile", {"Fail on Non-numerical Overwrite": "true"},
         [having(flowfile_retries="x")], "failure"),
    Case("by count", "ControlRate",
         {"Rate Control Criteria": "flowfile count", "Maximum Rate": "2",
          "Time Duration": "1 hour"},
         ["a", "b", "c"], "success, (left)", left=1),
    Case("by an attribute", "ControlRate",
         {"Rate Control Criteria": "attribute value", "Maximum Rate": "100",
          "Rate Controlled Attribute": "n"}, [having(n="1"), having(n="x")], "success, failure"),
    Case("round robin with weights", "DistributeLoad", {"Number of Relationships": "2", "2": "2"},
         list("abcdef"), "1, 2"),
]
# fmt: on
