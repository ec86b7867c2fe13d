//! Times the console from a key to the end of the frame that answers it, with 500 processors in one group.
//!
//! `cargo bench --bench key_latency [-- KEYS]` drives the real binary in a 200x50 pseudo-terminal while
//! data flows. The goal is 16 ms at p99.

use std::fmt::Write as _;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portable_pty::{CommandBuilder, MasterPty, PtySize};

const SLUICE: &str = env!("CARGO_BIN_EXE_sluice");
const COLUMNS: usize = 25;
const ROWS: usize = 20;
const SIZE: PtySize = PtySize { rows: 50, cols: 200, pixel_width: 0, pixel_height: 0 };
/// The console ends each frame by turning synchronised output off.
const FRAME_END: &[u8] = b"\x1b[?2026l";
/// A held key repeats at about this pace.
const KEY_REPEAT: Duration = Duration::from_millis(30);
const PATIENCE: Duration = Duration::from_secs(60);

const PAGE_UP: &str = "\x1b[5~";
const PAGE_DOWN: &str = "\x1b[6~";

fn main() -> Result<()> {
    let keys = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(500);
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("flow.toml"), flow()?)?;
    let _runtime = Runtime::start(folder.path())?;
    let mut console = Console::attach(folder.path())?;
    console.wait_for("p0-0")?;
    console.press("v")?;
    console.wait_for("cards")?;

    println!("{} processors, {}x{}, {keys} keys a row", COLUMNS * ROWS, SIZE.cols, SIZE.rows);
    println!("{:<28}{:>9}{:>9}{:>9}", "milliseconds", "p50", "p99", "worst");
    // Each round stays clear of the flow's edges, where a key would change nothing and paint nothing.
    for (zoom, pans, setup) in [("cards", 4, ""), ("chips", 1, "-")] {
        console.send(setup)?;
        let start = "/p4-5\r\x1b";
        console.send(start)?;
        console.measure(&format!("pan, {zoom}"), keys, &round([">", PAGE_DOWN, "<", PAGE_UP], pans))?;
        console.send("z")?;
        console.measure(&format!("move the selection, {zoom}"), keys, &round(["l", "j", "h", "k"], 4))?;
        console.send(start)?;
        console.send("m")?;
        console.measure(&format!("move a box, {zoom}"), keys, &round(["L", "J", "H", "K"], 4))?;
        console.send("\x1b")?;
    }
    Ok(())
}

fn round(ways: [&'static str; 4], steps: usize) -> Vec<&'static str> {
    ways.into_iter().flat_map(|key| std::iter::repeat_n(key, steps)).collect()
}

/// Pipelines side by side, with branches between them, edges that skip a step, self-loops and stubs.
fn flow() -> Result<String> {
    let (mut processors, mut connections, mut positions) = (String::new(), String::new(), String::new());
    for (row, column) in (0..ROWS).flat_map(|row| (0..COLUMNS).map(move |column| (row, column))) {
        let id = format!("p{row}-{column}");
        let settings = match row {
            0 => "type = \"GenerateFlowFile\"\nschedule = \"1 sec\"",
            _ if row + 1 == ROWS => "type = \"UpdateAttribute\"\nauto-terminate = [\"success\"]",
            _ => "type = \"RouteOnAttribute\"\nproperties = { rare = \"${kind:equals('rare')}\" }",
        };
        writeln!(processors, "[processors.{id}]\n{settings}")?;
        writeln!(positions, "{id} = [{}, {}]", column * 640, row * 256)?;
        if row + 1 == ROWS {
            continue;
        }
        let mut connect = |relationship: &str, to: String| {
            let ends = format!("from = \"{id}\", relationships = [\"{relationship}\"], to = \"{to}\"");
            writeln!(connections, "{id}-{relationship} = {{ {ends} }}")
        };
        connect(if row == 0 { "success" } else { "unmatched" }, format!("p{}-{column}", row + 1))?;
        match (row * 7 + column * 3) % 5 {
            _ if row == 0 => {}
            0 => connect("rare", id.clone())?,
            1 => connect("rare", "errors".to_owned())?,
            2 => connect("rare", format!("p{}-{column}", (row + 3).min(ROWS - 1)))?,
            _ => connect("rare", format!("p{}-{}", row + 1, (column + 1) % COLUMNS))?,
        }
    }
    Ok(format!(
        "version = 1\n{processors}[funnels.errors]\n[connections]\n{connections}[layout.positions]\n{positions}"
    ))
}

fn environment(folder: &Path) -> [(&'static str, &Path); 5] {
    [
        ("HOME", folder),
        ("XDG_STATE_HOME", folder),
        ("XDG_CONFIG_HOME", folder),
        ("LC_ALL", Path::new("C.UTF-8")),
        ("TERM", Path::new("xterm-256color")),
    ]
}

struct Runtime(Child);

impl Runtime {
    fn start(folder: &Path) -> Result<Self> {
        let sluice = |arguments: &[&str]| {
            let mut command = Command::new(SLUICE);
            command
                .args(arguments)
                .current_dir(folder)
                .env_clear()
                .envs(environment(folder))
                .stdout(Stdio::null());
            command
        };
        ensure!(sluice(&["validate", "flow.toml"]).status()?.success(), "the generated flow is invalid");
        let runtime = Self(sluice(&["serve", "flow.toml"]).stderr(Stdio::null()).spawn()?);
        let started = Instant::now();
        while !sluice(&["status"]).stderr(Stdio::null()).status()?.success() {
            ensure!(started.elapsed() < PATIENCE, "the runtime did not start");
            sleep(Duration::from_millis(100));
        }
        Ok(runtime)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

struct Console {
    child: Box<dyn portable_pty::Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    /// Each frame's bytes, and when the last of them was read.
    frames: Receiver<(Instant, Vec<u8>)>,
    parser: vt100::Parser,
    _master: Box<dyn MasterPty + Send>,
}

impl Console {
    fn attach(folder: &Path) -> Result<Self> {
        let pty = portable_pty::native_pty_system().openpty(SIZE)?;
        let mut command = CommandBuilder::new(SLUICE);
        command.arg("attach");
        command.env_clear();
        environment(folder).into_iter().for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command)?;
        let (mut screen, (sender, frames)) = (pty.master.try_clone_reader()?, channel());
        std::thread::spawn(move || {
            let (mut frame, mut buffer) = (Vec::new(), [0; 1 << 16]);
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                frame.extend_from_slice(&buffer[..length]);
                if frame.ends_with(FRAME_END)
                    && sender.send((Instant::now(), std::mem::take(&mut frame))).is_err()
                {
                    break;
                }
            }
        });
        let parser = vt100::Parser::new(SIZE.rows.try_into()?, SIZE.cols.try_into()?, 0);
        Ok(Self { child, keyboard: pty.master.take_writer()?, frames, parser, _master: pty.master })
    }

    fn next_frame(&mut self) -> Result<Instant> {
        let frame = self.frames.recv_timeout(PATIENCE);
        let (painted, bytes) =
            frame.with_context(|| format!("no frame after:\n{}", self.parser.screen().contents()))?;
        self.parser.process(&bytes);
        Ok(painted)
    }

    fn wait_for(&mut self, text: &str) -> Result<()> {
        let started = Instant::now();
        while !self.parser.screen().contents().contains(text) {
            ensure!(started.elapsed() < PATIENCE, "no {text:?} in:\n{}", self.parser.screen().contents());
            self.next_frame()?;
        }
        Ok(())
    }

    /// Types without timing, and lets the console settle.
    fn send(&mut self, keys: &str) -> Result<()> {
        self.keyboard.write_all(keys.as_bytes())?;
        sleep(Duration::from_secs(1));
        Ok(())
    }

    fn press(&mut self, key: &str) -> Result<Duration> {
        self.frames.try_iter().for_each(|(_, bytes)| self.parser.process(&bytes));
        let pressed = Instant::now();
        self.keyboard.write_all(key.as_bytes())?;
        Ok(self.next_frame()?.saturating_duration_since(pressed))
    }

    fn measure(&mut self, title: &str, count: usize, round: &[&str]) -> Result<()> {
        let mut times = Vec::new();
        for key in round.iter().cycle().take(count.max(1).next_multiple_of(round.len())) {
            times.push(self.press(key)?);
            sleep(KEY_REPEAT);
        }
        times.sort();
        let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0;
        println!("{title:<28}{:>9.1}{:>9.1}{:>9.1}", at(50), at(99), at(100));
        Ok(())
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
