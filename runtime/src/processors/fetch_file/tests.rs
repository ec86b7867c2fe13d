use super::*;
use crate::engine::testing::{Runner, Workshop};
use crate::processors::outside::{append, names_in, set_mode};

const BY_NAME: (&str, &str) = (FILE.name, "in/${filename}");

#[test]
fn by_default_it_reads_what_a_listing_names() {
    let (mut runner, folder) = (Runner::new(&TYPE, &[]), tempfile::tempdir().unwrap());
    append(&folder.path().join("a"), "text");
    runner
        .enqueue(&[("absolute.path", &format!("{}/", folder.path().display())), ("filename", "a")], "old")
        .run();
    assert_eq!((runner.texts("success"), names_in(folder.path())), (vec!["text".into()], vec!["a".into()]));
}

#[test]
fn each_kind_of_miss_has_its_relationship() {
    let mut runner = Runner::new(&TYPE, &[BY_NAME]);
    for name in ["in/locked", "in/folder/a", "outside"] {
        append(&runner.folder().join(name), "secret");
    }
    set_mode(&runner.folder().join("in/locked"), 0);
    for name in ["gone", "locked", "folder", "../outside"] {
        runner.enqueue(&[("filename", name)], name);
    }
    runner.run();
    let texts =
        ["success", "not.found", "permission.denied", "failure"].map(|name| runner.texts(name).join(" "));
    assert_eq!(texts, ["", "gone", "locked", "folder ../outside"]);
    assert!(Workshop::new().problems(&TYPE, &[(COMPLETION.name, "Move File")]).starts_with(DESTINATION.name));
}

#[test]
fn a_move_is_completed_once_wherever_a_crash_falls() {
    for is_cut in [false, true] {
        let mut runner =
            Runner::new(&TYPE, &[BY_NAME, (COMPLETION.name, "Move File"), (DESTINATION.name, "done")]);
        let (source, done) = (runner.folder().join("in"), runner.folder().join("done"));
        append(&source.join("a"), "text");
        runner.enqueue(&[("filename", "a")], "").engine.cut().unwrap();
        runner.engine.step();
        if is_cut {
            runner.engine.cut().unwrap();
        }
        assert_eq!([names_in(&source), names_in(&done)], [["a"], ["a"]]);
        runner.crash();
        assert_eq!(runner.run().texts("success"), ["text"]);
        assert_eq!((names_in(&source).len(), names_in(&done)), (0, vec!["a".into()]));
    }
}

#[test]
fn move_conflicts_follow_the_strategy() {
    for (strategy, kept, moved, left) in [
        ("Rename", "old", 2, 0),
        ("Replace File", "new", 1, 0),
        ("Keep Existing", "old", 1, 0),
        ("Fail", "old", 1, 1),
    ] {
        let mut runner = Runner::new(
            &TYPE,
            &[BY_NAME, (COMPLETION.name, "Move File"), (DESTINATION.name, "done"), (CONFLICT.name, strategy)],
        );
        let (source, done) = (runner.folder().join("in"), runner.folder().join("done"));
        append(&source.join("a.txt"), "new");
        append(&done.join("a.txt"), "old");
        runner.enqueue(&[("filename", "a.txt")], "").run();
        assert_eq!(fs::read_to_string(done.join("a.txt")).unwrap(), kept);
        assert_eq!(
            [names_in(&done).len(), names_in(&source).len(), runner.output("failure").len()],
            [moved, left, left]
        );
    }
}

#[test]
fn a_move_onto_itself_keeps_the_file() {
    let mut runner = Runner::new(&TYPE, &[BY_NAME, (COMPLETION.name, "Move File"), (DESTINATION.name, "in")]);
    append(&runner.folder().join("in/a"), "text");
    runner.enqueue(&[("filename", "a")], "").run();
    assert_eq!(
        (runner.output("failure").len(), names_in(&runner.folder().join("in"))),
        (1, vec!["a".into()])
    );
}

#[test]
fn data_cannot_choose_the_runtimes_own_files() {
    let mut runner = Runner::new(
        &TYPE,
        &[(FILE.name, "${filename}"), (COMPLETION.name, "Move File"), (DESTINATION.name, "${to}")],
    );
    let [own, plain] = ["data/token", "a"].map(|name| runner.folder().join(name));
    [&own, &plain].into_iter().for_each(|path| drop(append(path, "text")));
    runner.enqueue(&[("filename", "data/token"), ("to", "done")], "read");
    runner.enqueue(&[("filename", "a"), ("to", "data/secrets")], "moved").run();
    assert_eq!(runner.texts("failure"), ["read", "moved"]);
    assert!(own.exists() && plain.exists() && !runner.folder().join("data/secrets").exists());
}
