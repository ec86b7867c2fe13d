//! The comparison with answers recorded from NiFi.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::expression::{Scope, Template};

/// One line of the file. A case without a value is one that NiFi refused.
#[derive(Deserialize)]
struct Case {
    expression: String,
    attributes: BTreeMap<String, String>,
    value: Option<String>,
}

#[test]
#[ignore = "needs TZ=UTC, and SLUICE_RECORDED_EXPRESSIONS to name a file of NiFi's answers"]
fn gives_nifis_answer_to_99_percent() {
    let path = std::env::var("SLUICE_RECORDED_EXPRESSIONS").expect("SLUICE_RECORDED_EXPRESSIONS is not set");
    let file = std::fs::read_to_string(path).unwrap();
    let cases: Vec<Case> = file.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut differences = 0;
    for Case { expression, attributes, value } in &cases {
        let template = Template::compile(expression, &Scope::QUERY).map_err(|error| error.to_string());
        let answer = template
            .and_then(|it| it.evaluate(attributes).map(String::from).map_err(|error| error.to_string()));
        if answer.as_ref().ok() != value.as_ref() {
            differences += 1;
            println!("{expression} with {attributes:?}\n    NiFi: {value:?}\n    here: {answer:?}");
        }
    }
    println!("{} of {} agree", cases.len() - differences, cases.len());
    assert!(!cases.is_empty() && differences * 100 <= cases.len());
}
