//! Keeps sensitive values that are in the flow file out of replies.

use std::collections::HashSet;

use sluicegate_protocol::{Flow, MASKED, ParameterSource};

use crate::catalog::{self, STARS, is_reference, is_sensitive};
use crate::engine::About;
use crate::expression::parameter_references;
use crate::flow::FlowText;

/// The flow as clients see it.
pub fn masked(flow: &Flow) -> Flow {
    replaced(flow, &sensitive_parameters(flow), MASKED)
}

/// A unified diff without the values that are sensitive in either revision, or in the current one.
pub fn diff(old: &FlowText, new: &FlowText, current: &Flow) -> String {
    let parameters: HashSet<String> =
        [&old.flow, &new.flow, current].into_iter().flat_map(sensitive_parameters).collect();
    let starred =
        |file: &FlowText| file.rewritten(&replaced(&file.flow, &parameters, STARS)).map(|file| file.text);
    let (Ok(old), Ok(new)) = (starred(old), starred(new)) else {
        return "(not shown, since it may hold sensitive values)\n".to_owned();
    };
    let mut diff = similar::TextDiff::configure();
    let diff = diff.timeout(std::time::Duration::from_secs(2)).diff_lines(&old, &new);
    diff.unified_diff().header("before", "after").to_string()
}

pub fn sensitive_parameters(flow: &Flow) -> HashSet<String> {
    let sensitive = catalog::configured(flow).flat_map(|(_, about, properties)| {
        properties.iter().filter(move |(key, _)| is_sensitive(about, key))
    });
    sensitive.flat_map(|(_, value)| parameter_references(value)).collect()
}

fn replaced(flow: &Flow, parameters: &HashSet<String>, stand_in: &str) -> Flow {
    let mut flow = flow.clone();
    let services =
        flow.services.iter_mut().map(|item| (service_about(&item.type_name), &mut item.properties));
    let processors =
        flow.processors.iter_mut().map(|item| (processor_about(&item.type_name), &mut item.properties));
    for (about, properties) in services.chain(processors) {
        for (_, value) in properties.iter_mut().filter(|(key, value)| gives_away(about, key, value)) {
            *value = stand_in.to_owned();
        }
    }
    for parameter in flow.parameters.iter_mut().filter(|parameter| parameters.contains(&parameter.name)) {
        if let ParameterSource::Value { value } = &mut parameter.source {
            *value = stand_in.to_owned();
        }
    }
    flow
}

pub fn gives_away(about: Option<&About>, key: &str, value: &str) -> bool {
    is_sensitive(about, key) && !value.is_empty() && !is_reference(value)
}

pub fn service_about(type_name: &str) -> Option<&'static About> {
    catalog::service(type_name).map(|kind| &kind.about)
}

pub fn processor_about(type_name: &str) -> Option<&'static About> {
    catalog::processor(type_name).map(|kind| &kind.about)
}
