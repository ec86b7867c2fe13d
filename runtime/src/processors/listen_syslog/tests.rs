use std::net::{Shutdown, TcpStream, UdpSocket};

use super::*;
use crate::engine::testing::{Runner, Seen, Workshop};
use crate::processors::outside::{eventually, free_port};

fn connect(properties: &[(&str, &str)]) -> (Runner, TcpStream) {
    let port = free_port();
    let runner = Runner::new(&TYPE, &[&[(TCP_PORT.name, &*port.to_string())], properties].concat());
    (runner, eventually(|| TcpStream::connect(("127.0.0.1", port)).ok()))
}

fn await_output(runner: &Runner, relationship: &str, count: usize) -> Vec<Seen> {
    eventually(|| Some(runner.output(relationship)).filter(|seen| seen.len() >= count))
}

#[test]
fn a_datagram_is_parsed() {
    let port = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let runner = Runner::new(&TYPE, &[(PORT.name, &port.to_string())]);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let seen = eventually(|| {
        socket.send_to(b"<34>Oct  1 22:14:15 pump-3 su: denied\n", ("127.0.0.1", port)).unwrap();
        runner.output("success").pop()
    });
    let fields = ["severity", "facility", "timestamp", "hostname", "body", "protocol", "sender"];
    let expected = ["2", "4", "Oct  1 22:14:15", "pump-3", "su: denied", "UDP", "127.0.0.1"];
    assert_eq!(fields.map(|name| &seen[&*format!("syslog.{name}")]), expected);
}

#[test]
fn both_framings_are_read_and_nothing_is_dropped() {
    let (runner, mut stream) = connect(&[(MESSAGE_SIZE.name, "50 B")]);
    let long = "x".repeat(60);
    write!(stream, "<165>1 2003-10-11T22:14:15.003Z host app\r\n\n12 <1>1 - - a\nb42 apples\n{long}")
        .unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    await_output(&runner, "invalid", 3);
    assert_eq!(runner.texts("invalid"), ["42 apples", &long[..50], &long[50..]]);
    let seen = runner.output("success");
    assert_eq!(
        [&seen[0]["syslog.version"], &seen[0]["syslog.timestamp"], &seen[1]["syslog.body"]],
        ["1", "2003-10-11T22:14:15.003Z", "a\nb"]
    );
}

#[test]
fn back_pressure_holds_messages_in_order() {
    let (mut runner, mut stream) =
        connect(&[(PARSE.name, "false"), (BATCH.name, "3"), (DELIMITER.name, "|"), (QUEUE.name, "4")]);
    runner.rewire(|blueprint| blueprint.queues[0].max_count = 1);
    let numbers: Vec<_> = (0..100).map(|number| format!("n{number}")).collect();
    stream.write_all((numbers.join("\n") + "\n").as_bytes()).unwrap();
    assert!(await_output(&runner, "success", 1).len() <= 2);
    runner.rewire(|blueprint| blueprint.queues[0].max_count = 0);
    eventually(|| (runner.texts("success").join("|") == numbers.join("|")).then_some(()));
}

#[test]
fn contradictions_are_invalid() {
    let problems = |properties| Workshop::new().problems(&TYPE, properties);
    assert!(problems(&[]).contains("exactly one"));
    assert!(problems(&[("UDP Port", "5140"), ("Max Batch Size", "2")]).contains("must be 1"));
}

#[test]
fn a_counted_message_over_the_limit_leaves_the_next_ones_apart() {
    let (runner, mut stream) = connect(&[(MESSAGE_SIZE.name, "10 B"), (PARSE.name, "false")]);
    stream.write_all(b"25 <1>45678901 3 <67890123454 <2>a4 <3>b").unwrap();
    await_output(&runner, "success", 5);
    assert_eq!(runner.texts("success"), ["<1>4567890", "1 3 <67890", "12345", "<2>a", "<3>b"]);
}

#[test]
fn an_unfinished_line_survives_a_reset() {
    let (runner, mut stream) = connect(&[(PARSE.name, "false")]);
    stream.write_all(b"first\nlast words").unwrap();
    await_output(&runner, "success", 1);
    socket2::SockRef::from(&stream).set_linger(Some(std::time::Duration::ZERO)).unwrap();
    drop(stream);
    assert_eq!(await_output(&runner, "success", 2)[1].text(), "last words");
}
