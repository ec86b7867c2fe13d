//! What needs no broker. The rest is in `tests/interop`.

use super::broker::{Address, parse_topic, parse_uri};
use super::consume;
use crate::engine::testing::Workshop;

#[test]
fn uris_have_default_ports_and_hold_no_password() {
    let address = |host: &str, port, has_tls| Ok(Address { host: host.into(), port, has_tls });
    assert_eq!(parse_uri(" TCP://broker/ "), address("broker", 1883, false));
    assert_eq!(parse_uri("ssl://[::1]"), address("::1", 8883, true));
    assert_eq!(parse_uri("mqtt://[::1]:7"), address("::1", 7, false));
    assert!(parse_uri("wss://broker").unwrap_err().contains("not supported"));
    assert!(!parse_uri("tcp://me:secret@broker").unwrap_err().contains("secret"));
    for uri in ["broker:1883", "tcp://", "tcp://broker:70000", "tcp://broker/path"] {
        assert!(parse_uri(uri).unwrap_err().contains("is not a URI"), "{uri}");
    }
}

#[test]
fn topics_that_a_broker_would_hang_up_on_are_refused() {
    assert!(parse_topic("/größe/a b/").is_ok());
    for topic in ["", "a/+", "a/#", "a\0", "a\n", "a\u{ffff}", &"a".repeat(65_536)] {
        assert!(parse_topic(topic).is_err());
    }
}

#[test]
fn the_consumer_names_what_it_cannot_do() {
    let problems = |filter, more| {
        Workshop::new()
            .problems(&consume::TYPE, &[("Broker URI", "tcp://a,tcp://b"), ("Topic Filter", filter), more])
    };
    assert_eq!(problems("a/+/#", ("Quality of Service(QoS)", "1")), "");
    assert!(problems("a/#/b", ("Group ID", "g")).contains("# the last"));
    assert!(problems("a", ("record-reader", "json")).contains("it is not supported"));
    assert!(problems("a", ("MQTT Specification Version", "3")).contains("not one of: 0, 4, 5"));
}
