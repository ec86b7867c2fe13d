//! The registry of types, and the validation of a flow against it.

use sluicegate_protocol::{Catalog, FunctionDescriptor};

use crate::engine::{ProcessorType, ServiceType};
use crate::{expression, processors};

#[rustfmt::skip]
pub const PROCESSORS: &[ProcessorType] = &[
    processors::notify::TYPE,
    processors::wait::TYPE,
];

#[rustfmt::skip]
pub const SERVICES: &[ServiceType] = &[
];

pub fn processor(type_name: &str) -> Option<&'static ProcessorType> {
    PROCESSORS.iter().find(|kind| kind.about.name == type_name)
}

pub fn service(type_name: &str) -> Option<&'static ServiceType> {
    SERVICES.iter().find(|kind| kind.about.name == type_name)
}

pub fn describe() -> Catalog {
    let function = |help: expression::FunctionHelp| FunctionDescriptor {
        name: help.name.into(),
        signature: help.signature.into(),
        help: help.help.into(),
    };
    Catalog {
        processors: PROCESSORS.iter().map(|kind| kind.about.describe()).collect(),
        services: SERVICES.iter().map(|kind| kind.about.describe()).collect(),
        functions: expression::functions().map(function).collect(),
    }
}
