use serde_json::json;

use super::{gives, refuses};
use crate::expression::JsonPath;

const LOCKS: &str = r#"{"limit": 3, "tags": ["x"], "none": null, "locks": [
    {"name": "Upper", "rise": 2.50, "gates": [1, 2]}, {"name": "lower", "rise": 4}, {"name": "weir"}]}"#;

#[test]
fn paths_read_as_in_jayway() {
    for (path, expected) in [
        ("$.locks[-1].name", "weir"),
        ("locks[0]['name','rise']", r#"{"name":"Upper","rise":2.5}"#),
        ("$.tags", "x"),
        ("$.none", ""),
        ("$.missing[*]", ""),
        ("$.locks[*].missing", "[]"),
        ("$.locks[1:].name", r#"["lower","weir"]"#),
        ("$..rise", "[2.5,4]"),
        ("$..rise.sum()", "6.5"),
        ("$.locks.length()", "3"),
        ("$.locks[2].keys()", "[name]"),
        ("$.locks[?(@.rise > $.limit)].name", "lower"),
        ("$.locks[?(!@.rise || @.name =~ /u.*/i)].name", r#"["Upper","weir"]"#),
        ("$.locks[?(@.name in ['weir', 'lower'] && @.rise != 4)].name", "weir"),
        ("$..[?(@.gates size 2)].name", "Upper"),
    ] {
        gives(&[("d", LOCKS), ("p", path)], &[("${d:jsonPath(${p})}", expected)]);
    }
    refuses(
        &[("d", "{'a': 1}")],
        &[("${d:jsonPath('$.a')}", "not JSON"), ("${d:jsonPath('$.a[')}", "is not valid")],
    );
}

#[test]
fn changes_keep_the_rest_of_the_document() {
    gives(
        &[("d", r#"{"z": [1, 2, 3], "a": {}}"#)],
        &[
            ("${d:jsonPathDelete('$.z[0,2]')}", r#"{"z":[2],"a":{}}"#),
            ("${d:jsonPathDelete('$.no')}", r#"{"z":[1,2,3],"a":{}}"#),
            ("${d:jsonPathSet('$.z[?(@ > 1)]', true)}", r#"{"z":[1,true,true],"a":{}}"#),
            ("${d:jsonPathAdd('$.z', '4')}", r#"{"z":[1,2,3,"4"],"a":{}}"#),
            ("${d:jsonPathPut('$.a', 'k', 5)}", r#"{"z":[1,2,3],"a":{"k":"5"}}"#),
            ("${d:jsonPathAdd('$.a', 1)}", ""),
        ],
    );
}

#[test]
fn no_digit_of_a_number_is_lost() {
    let numbers = r#"{"big":-123456789012345678901234567890,"text":"\"12345678901234567890123","d":0.30000000000000004}"#;
    gives(
        &[("d", numbers)],
        &[
            ("${d:jsonPathDelete('$.no')}", numbers),
            ("${d:jsonPath('$.big')}", "-123456789012345678901234567890"),
        ],
    );
}

#[test]
fn a_definite_path_gives_a_value_and_any_other_a_list() {
    let document = json!({"a": [{"b": 1}]});
    for (path, definite, found) in [
        ("$.a[0].b", true, Some(json!(1))),
        ("$.a[1]", true, None),
        ("$.a[*].b", false, Some(json!([1]))),
        ("$..c", false, Some(json!([]))),
    ] {
        let compiled = JsonPath::compile(path).unwrap();
        assert_eq!(
            (compiled.is_definite(), compiled.read(&document).unwrap().as_deref()),
            (definite, found.as_ref()),
            "{path}"
        );
    }
}
