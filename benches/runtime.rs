//! The runtime's speed and memory. `cargo bench --bench runtime [WORKLOAD…]`

mod import;
mod search;
mod support;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use sluicegate_protocol::units::format_count;
use support::{Site, is_chosen, scaled, until};

const POLL: Duration = Duration::from_millis(50);

const GENERATOR: &str = r#"
version = 1
[processors.generate]
type = "GenerateFlowFile"
schedule = "0 sec"
state = "stopped"
properties = { "File Size" = "100 B", "Batch Size" = 1000 }
"#;

const CHAIN: &str = r#"
[processors.tag]
type = "UpdateAttribute"
properties = { kind = "order", size = "${fileSize}" }
[processors.route]
type = "RouteOnAttribute"
auto-terminate = ["unmatched"]
properties = { orders = "${kind:equals('order')}" }
[processors.label]
type = "UpdateAttribute"
auto-terminate = ["success"]
properties = { label = "${kind:toUpper()}-${size}" }
[connections]
a = { from = "generate", relationships = ["success"], to = "tag" }
b = { from = "tag", relationships = ["success"], to = "route" }
c = { from = "route", relationships = ["orders"], to = "label" }
"#;

const BACKLOG: &str = r#"
[processors.drain]
type = "UpdateAttribute"
state = "stopped"
auto-terminate = ["success"]
[connections]
backlog = { from = "generate", relationships = ["success"], to = "drain", max-size = "0 B", max-count = COUNT }
"#;

fn main() {
    let workloads: [(&str, fn()); 7] = [
        ("chain", chain),
        ("backlog", backlog),
        ("fan-in", fan_in),
        ("shards", shards),
        ("idle", idle),
        ("search", search::run),
        ("import", import::run),
    ];
    for (name, run) in workloads.into_iter().filter(|(name, _)| is_chosen(name)) {
        print!("{name:8} ");
        run();
    }
}

fn per_second(count: u64, time: Duration) -> String {
    format_count((count as f64 / time.as_secs_f64()) as u64)
}

fn chain() {
    let site = Site::new(&[GENERATOR, CHAIN].concat());
    let runtime = site.serve();
    let (count, start) = (scaled(10_000_000), Instant::now());
    site.ask(&["start", "generate"]);
    until(4 * POLL, || site.number("components", "label", "/routed/success") >= count);
    // The answer to a command follows a cut, so all that is counted here is durable.
    site.ask(&["stop", "generate", "label"]);
    let (time, passed) = (start.elapsed(), site.number("components", "label", "/routed/success"));
    assert_eq!(site.number("components", "route", "/routed/unmatched"), 0);
    println!("{} FlowFiles/s, peak {:.0} MB", per_second(passed, time), runtime.megabytes("VmHWM").unwrap());
}

fn backlog() {
    let count = scaled(5_000_000);
    let site = Site::new(&[GENERATOR, &BACKLOG.replace("COUNT", &count.to_string())].concat());
    let queued = || site.number("connections", "backlog", "/count");
    let (runtime, start) = (site.serve(), Instant::now());
    site.ask(&["start", "generate"]);
    until(POLL, || queued() >= count);
    site.ask(&["stop", "generate"]);
    let (fill, filled, filling_peak) = (start.elapsed(), queued(), runtime.megabytes("VmHWM").unwrap());

    drop(runtime);
    let start = Instant::now();
    let runtime = site.serve();
    let restart = start.elapsed();
    assert_eq!(queued(), filled, "all of it survives a kill");

    let start = Instant::now();
    site.ask(&["start", "drain"]);
    until(POLL, || queued() == 0);
    site.ask(&["stop", "drain"]);
    println!(
        "{} queued: fill {}/s, restart after a kill {restart:.2?}, drain {}/s, peak {:.0} MB",
        format_count(filled),
        per_second(filled, fill),
        per_second(filled, start.elapsed()),
        runtime.megabytes("VmHWM").unwrap().max(filling_peak),
    );
}

/// Writes `in/orders.csv`, old enough to count as complete, and returns its size.
fn write_orders(site: &Site, rows: u64) -> u64 {
    fs::create_dir(site.path("in")).unwrap();
    let mut csv = BufWriter::new(File::create(site.path("in/orders.csv")).unwrap());
    writeln!(csv, "id,state,status,customer,amount,placed,note").unwrap();
    for id in 0..rows {
        let (state, status) =
            (["NY", "CA", "TX", "WA"][id as usize % 4], ["open", "paid", "sent"][id as usize % 3]);
        let (customer, cents) = (id * 7_919 % 100_000, id * 31 % 100_000);
        let amount = format_args!("{}.{:02}", cents / 100, cents % 100);
        writeln!(csv, "{id},{state},{status},customer-{customer:06},{amount},2026-03-01T14:03:09Z,\"leave at the door, ring twice and wait\"").unwrap();
    }
    let file = csv.into_inner().unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(3_600)).and_then(|()| file.sync_all()).unwrap();
    file.metadata().unwrap().len()
}

/// The time from start to exit, and the peak memory.
fn run_batch(site: &Site) -> (Duration, f64) {
    let start = Instant::now();
    let (status, peak) = site.spawn(&["--until-idle"]).finish();
    assert!(status.success(), "{}", fs::read_to_string(site.path("log")).unwrap());
    (start.elapsed(), peak)
}

fn fan_in() {
    let (site, rows) = (Site::new(include_str!("../examples/fan-in.toml")), scaled(1_000_000));
    let size = write_orders(&site, rows);
    let (time, peak) = run_batch(&site);
    assert_eq!(fs::metadata(site.path("done/orders.csv")).unwrap().len(), size);
    println!("{} rows ({} MB) in {time:.2?}, peak {peak:.0} MB", format_count(rows), size >> 20);
}

fn lines(path: &Path) -> u64 {
    BufReader::new(File::open(path).unwrap()).split(b'\n').count() as u64
}

fn shards() {
    let (site, rows) = (Site::new(include_str!("../examples/shards.toml")), scaled(5_000_000));
    let megabytes = write_orders(&site, rows) >> 20;
    let (start, mut record) = (Instant::now(), csv::ByteRecord::new());
    let mut reader = csv::Reader::from_path(site.path("in/orders.csv")).unwrap();
    while reader.read_byte_record(&mut record).unwrap() {}
    let parsing = start.elapsed();
    let (time, peak) = run_batch(&site);
    assert_eq!(lines(&site.path("out/west/orders.csv")) + lines(&site.path("out/east/orders.csv")), rows + 2);
    let (speed, ceiling) = (per_second(megabytes, time), per_second(megabytes, parsing));
    println!(
        "{megabytes} MB from folder to folders at {speed} MB/s (parsing alone {ceiling} MB/s), peak {peak:.0} MB"
    );
}

fn idle() {
    const SPAN: Duration = Duration::from_secs(10);
    let site =
        Site::new(&include_str!("../examples/gate.toml").replace("18080", "28080").replace("18081", "28081"));
    let start = Instant::now();
    let runtime = site.serve();
    let ready = start.elapsed();
    std::thread::sleep(Duration::from_secs(3));
    let before = runtime.cpu();
    std::thread::sleep(SPAN);
    let (cpu, memory) = (runtime.cpu().saturating_sub(before), runtime.megabytes("VmRSS").unwrap());
    println!("answers {ready:.0?} after its start; {memory:.1} MB and {cpu:.1?} of CPU in {SPAN:?}");
}
