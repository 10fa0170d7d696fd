//! Documents that no payload can hold, between machines that share no folder.

use serde_json::json;

use super::*;

const PROGRAM: &str = r#"
tool Files : Workspace(".")
agent Reader [openai/gpt-6-luna]

pipeline Twice(scan: Document) -> String:
  scan |> Reader.prompt("What is it?") |> System.Value(scan) |> Reader.prompt("And now?")
pipeline Later(path: String) -> String: Files.open(path) |! yield("Go on?") |> Reader.prompt("What is it?")
pipeline Keep(scan: Document) -> Document: scan |> Reader.prompt("What is it?") |! yield("Go on?") |> System.Value(scan)
"#;
/// How a PNG file starts in base64.
const PICTURE: &str = "iVBORw0KGgo";

/// A picture of 3 MB. What follows a PNG's end is ignored.
fn write_picture(cluster: &Cluster, name: &str, filler: u8) {
    let bytes = [&include_bytes!("../documents/fixtures/photo.png")[..], &vec![filler; 3_000_000]].concat();
    std::fs::write(cluster.client.path(name), bytes).unwrap();
}

fn pictures_seen(model: &Server) -> usize {
    model.requests().iter().filter(|request| String::from_utf8_lossy(&request.body).contains(PICTURE)).count()
}

fn parts_of(cluster: &Cluster, run: &str) -> Vec<String> {
    let query = format!("WorkflowId STARTS_WITH 'halo-part-{run}'");
    let listed = json_lines(&cluster.workflow(&["list", "--query", &query, "--output", "jsonl"]));
    listed.iter().map(|part| part["execution"]["workflowId"].as_str().unwrap().into()).collect()
}

#[test]
#[ignore = "needs Temporal"]
fn a_large_picture_is_sent_once_and_reaches_each_call() {
    let model = Server::new(|_| Reply::text("A photo."));
    let cluster = Cluster::new(PROGRAM, &model);
    write_picture(&cluster, "a.png", 0);
    let id = cluster.create(&["-p", "Twice", "--arg", "scan=@a.png"]);
    std::fs::remove_file(cluster.client.path("a.png")).unwrap();
    let _worker = cluster.worker();
    assert_eq!(cluster.task(&["watch", &id, "--json"]).output(), "A photo.");
    assert_eq!(pictures_seen(&model), 2);
    let parts = eventually("the parts", || Some(parts_of(&cluster, &id)).filter(|parts| parts.len() >= 2));
    assert_eq!(parts.len(), 2);

    // A part that starts with no delay shows what the others will do: it closes, because its run has ended.
    let input = ["--input", "{}", "--input-meta", &format!("halo-run={id}"), "--input-meta", "encoding=json/plain"];
    cluster.workflow(&[&["execute", "--type", "halo-part", "--task-queue", &cluster.queue][..], &input].concat());
}

#[test]
#[ignore = "needs Temporal"]
fn a_picture_that_one_worker_opened_reaches_another() {
    let model = Server::new(|_| Reply::text("A photo."));
    let cluster = Cluster::new(PROGRAM, &model);
    write_picture(&cluster, "a.png", 0);
    let first = cluster.worker();
    let id = id_of(&cluster.run(&["-p", "Later", "--arg", "path=a.png"]));
    drop(first);
    std::fs::remove_file(cluster.client.path("a.png")).unwrap();
    let _second = cluster.worker();
    assert_eq!(cluster.answer(&id, "true").output(), "A photo.");
    assert_eq!(pictures_seen(&model), 1);
}

#[test]
#[ignore = "needs Temporal"]
fn a_long_text_is_an_argument_a_prompt_and_a_result_across_a_replay() {
    let model = Server::new(|_| Reply::text("A book."));
    let cluster = Cluster::new(PROGRAM, &model);
    let text = "A line of the book.\n".repeat(110_000);
    std::fs::write(cluster.client.path("book.json"), json!({ "scan": { "text": text } }).to_string()).unwrap();
    let first = cluster.worker();
    let id = id_of(&cluster.run(&["-p", "Keep", "--args", "@book.json"]));
    drop(first);
    let _second = cluster.worker();
    assert!(cluster.answer(&id, "true").output()["text"] == text);
    assert!(matches!(&model.requests()[..], [request] if request.prompt().contains(text.trim())));
}

#[test]
#[ignore = "needs Temporal"]
fn a_batch_sends_the_picture_of_each_row() {
    let model = Server::new(|_| Reply::text("A photo."));
    let cluster = Cluster::new(PROGRAM, &model);
    write_picture(&cluster, "a.png", 0);
    write_picture(&cluster, "b.png", 1);
    std::fs::write(cluster.client.path("rows.csv"), "scan\na.png\nb.png\n").unwrap();
    let _worker = cluster.worker();
    for _ in 0..2 {
        cluster.spawn(&["-p", "Twice", "--input", "rows.csv", "--output", "out.jsonl"]).wait().exits(0);
        assert_eq!(pictures_seen(&model), 4);
    }
}
