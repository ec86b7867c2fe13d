use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use super::*;
use crate::engine::testing::{Runner, Workshop};
use crate::processors::outside::{eventually, free_port};

struct Client(BufReader<TcpStream>);

impl Client {
    fn to(port: u16) -> Self {
        Self(BufReader::new(eventually(|| TcpStream::connect(("127.0.0.1", port)).ok())))
    }

    fn ask(&mut self, line: &str, headers: &str, body: &[u8]) -> u16 {
        let head =
            format!("{line} HTTP/1.1\r\nHost: here\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
        self.0.get_mut().write_all(&[head.as_bytes(), body].concat()).unwrap();
        self.status()
    }

    fn post(&mut self, headers: &str, body: impl AsRef<[u8]>) -> u16 {
        self.ask("POST /data", headers, body.as_ref())
    }

    fn status(&mut self) -> u16 {
        let head: Vec<_> =
            (&mut self.0).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        self.0.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
        head[0][9..12].parse().unwrap()
    }
}

fn listen(properties: &[(&str, &str)]) -> (Runner, u16) {
    let port = free_port();
    (
        Runner::new(
            &TYPE,
            &[&[(PORT.name, &*port.to_string()), (BASE_PATH.name, "/data")], properties].concat(),
        ),
        port,
    )
}

#[test]
fn what_is_acknowledged_survives_a_crash() {
    let (mut runner, port) = listen(&[(HEADERS.name, "x-.*|restlistener.*")]);
    let (mut client, large) = (Client::to(port), "0123456789".repeat(100_000));
    assert_eq!(
        client.post(
            "X-Order-ID: 7\r\nfilename: a.txt\r\nOther: no\r\nrestlistener.request.uri: /no\r\n",
            "small"
        ),
        200
    );
    assert_eq!(client.post("x-order-id: 8\r\nx-order-id: 9\r\n", &large), 200);
    runner.crash();
    let seen = runner.output("success");
    assert!(runner.texts("success") == ["small", &large]);
    let names = ["X-Order-ID", "filename", "restlistener.request.uri", "restlistener.remote.source.host"];
    assert_eq!(names.map(|name| &seen[0][name]), ["7", "a.txt", "/data", "127.0.0.1"]);
    assert_eq!((&seen[1]["x-order-id"], seen[0].attributes.get("Other")), ("8, 9", None));
}

#[test]
fn only_posts_to_the_base_path_are_data() {
    let (runner, port) = listen(&[(RETURN_CODE.name, "202")]);
    let mut client = Client::to(port);
    for (line, status) in
        [("GET /data/healthcheck", 200), ("GET /data", 405), ("POST /other", 404), ("POST /data/?a=b", 202)]
    {
        assert_eq!(client.ask(line, "", b"body"), status, "{line}");
    }
    assert_eq!(client.post(&format!("Big: {}\r\n", "x".repeat(9000)), ""), 431);
    assert_eq!(runner.output("success").len(), 1);
}

#[test]
fn the_health_check_can_have_its_own_port() {
    let health = free_port();
    let (_runner, port) = listen(&[(HEALTH_PORT.name, &health.to_string())]);
    assert_eq!([health, port].map(|port| Client::to(port).ask("GET /data/healthcheck", "", b"")), [200, 404]);
    assert_eq!(Client::to(health).post("", "data"), 404);
}

#[test]
fn a_full_queue_answers_503_until_there_is_room() {
    let (mut runner, port) = listen(&[]);
    runner.rewire(|blueprint| blueprint.queues[0].max_count = 2);
    let mut client = Client::to(port);
    assert_eq!(["a", "b", "c"].map(|body| client.post("", body)), [200, 200, 503]);
    assert_eq!(client.post("", vec![0; 500_000]), 503);
    runner.rewire(|blueprint| blueprint.queues[0].max_count = 3);
    assert_eq!((client.post("", "d"), runner.texts("success").concat()), (200, "abd".into()));
}

#[test]
fn an_idempotency_key_is_stored_once_among_rivals_and_across_a_crash() {
    let (mut runner, port) = listen(&[(KEYS.name, "2")]);
    let post =
        move |key: &str| assert_eq!(Client::to(port).post(&format!("Idempotency-Key: {key}\r\n"), key), 200);
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| post("a")))));
    runner.crash();
    eventually(|| runner.engine.node(Runner::SUBJECT).tasks.checked_sub(1));
    ["a", "b", "a", "c", "b", "a"].into_iter().for_each(post);
    assert_eq!(runner.texts("success").concat(), "abca");
}

#[test]
fn a_body_that_is_cut_short_stores_nothing() {
    let (runner, port) = listen(&[]);
    let mut client = Client::to(port);
    let head = b"POST /data HTTP/1.1\r\nIdempotency-Key: k\r\nContent-Length: 900000\r\n\r\n";
    client.0.get_mut().write_all(&[&head[..], &[0; 600_000]].concat()).unwrap();
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.status(), 400);
    assert_eq!(runner.folder().join("data/content").read_dir().unwrap().count(), 0);
    assert_eq!(Client::to(port).post("Idempotency-Key: k\r\n", "again"), 200);
    assert_eq!(runner.texts("success"), ["again"]);
}

#[test]
fn a_form_gives_a_flowfile_per_part_or_none() {
    let (runner, port) = listen(&[(MULTIPART_SIZE.name, "1 KB")]);
    let post = |body: &str| Client::to(port).post("Content-Type: multipart/form-data; boundary=B\r\n", body);
    let part = |more: &str, text: &str| {
        format!("--B\r\nContent-Disposition: form-data; name=\"f\"{more}\r\n\r\n{text}\r\n")
    };
    let both = part("", "one") + &part("; filename=\"b.txt\"", "two!");
    assert_eq!(
        [
            post(&both),
            post(&(part("", &"x".repeat(2000)) + "--B--\r\n")),
            post(&(both.clone() + "--B--\r\n"))
        ],
        [400, 413, 200]
    );
    assert_eq!(runner.texts("success"), ["one", "two!"]);
    let (second, names) = (
        &runner.output("success")[1],
        ["name", "filename", "size", "fragments.sequence.number", "fragments.total.number"],
    );
    assert_eq!(names.map(|name| &second[&*format!("http.multipart.{name}")]), ["f", "b.txt", "4", "2", "2"]);
}

#[test]
fn a_taken_port_is_a_fault_until_it_is_free() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = holder.local_addr().unwrap();
    let runner = Runner::new(&TYPE, &[(PORT.name, &address.port().to_string())]);
    assert!(
        eventually(|| runner.fault())
            .starts_with(&format!("cannot listen on {address}: Address already in use"))
    );
    drop(holder);
    eventually(|| runner.fault().is_none().then_some(()));
    assert_eq!(Client::to(address.port()).ask("POST /contentListener", "", b""), 200);
}

#[test]
fn what_is_not_supported_is_invalid() {
    for property in [
        ("Record Reader", "csv"),
        ("HTTP Protocols", "h2"),
        ("Authorized Subject DN Pattern", "CN=a"),
        ("Listening Address", "anywhere"),
    ] {
        assert!(Workshop::new().problems(&TYPE, &[(PORT.name, "8080"), property]).starts_with(property.0));
    }
}

#[test]
fn a_gzip_body_is_unpacked_if_it_is_whole() {
    let (runner, port) = listen(&[]);
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(&b"text"[..], flate2::Compression::fast()).read_to_end(&mut packed).unwrap();
    let bodies = [&packed[..packed.len() - 3], &packed[..4], b"not packed at all", &packed];
    assert_eq!(
        bodies.map(|body| Client::to(port).post("Content-Encoding: gzip\r\n", body)),
        [400, 400, 400, 200]
    );
    assert_eq!(runner.texts("success"), ["text"]);
}

#[test]
fn a_body_over_the_limit_is_refused_however_it_comes() {
    let (runner, port) = listen(&[(BODY_SIZE.name, "1 KB")]);
    let send = |rest: String| {
        let mut client = Client::to(port);
        write!(client.0.get_mut(), "POST /data HTTP/1.1\r\n{rest}").unwrap();
        client.status()
    };
    assert_eq!(send("Expect: 100-continue\r\nContent-Length: 1025\r\n\r\n".into()), 413);
    let chunked = |headers: &str, body: &str| {
        send(format!("{headers}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len()))
    };
    assert_eq!([1025, 600_000, 1024].map(|size| chunked("", &"x".repeat(size))), [413, 413, 200]);
    let part = format!("--B\r\nContent-Disposition: form-data; name=\"f\"\r\n\r\n{}\r\n", "x".repeat(600));
    assert_eq!(
        chunked("Content-Type: multipart/form-data; boundary=B\r\n", &(part.repeat(2) + "--B--\r\n")),
        413
    );
    for size in [1025, 500_000] {
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(&vec![0; size][..], flate2::Compression::best())
            .read_to_end(&mut packed)
            .unwrap();
        assert!(packed.len() < 1024);
        assert_eq!(Client::to(port).post("Content-Encoding: gzip\r\n", packed), 413);
    }
    assert_eq!(runner.texts("success"), ["x".repeat(1024)]);
}
