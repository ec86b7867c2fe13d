//! The flow model and the messages that a runtime and its clients exchange. No I/O.
