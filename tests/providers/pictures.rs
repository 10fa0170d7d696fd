//! Scans and images in a prompt. Halo is given no PATH, so it finds no tesseract unless a test says so.

use serde_json::{Value, json};

use super::script::{APIS, Api, Says};
use super::{asking, assert_mentions};
use crate::support::{Reply, Sandbox, Server, repo};

pub const LOOK: &str = r#"
tool Files : Workspace(".")
agent A [openai/m]
pipeline Main(name: String) -> String: name |> Files.open(path: name) |> A.prompt("Read it.")"#;

/// The agent's tool `Note` gives a picture.
pub const LOOK_BY_TOOL: &str = r#"
tool Files : Workspace(".")
pipeline Note(amount: Number) -> Document: amount |> Files.open(path: "scan.png")
agent A [openai/m] equips Note
pipeline Main(name: String) -> String: "Go." |> A.prompt("Look.", tools: [Note])"#;

/// How a PNG and a JPEG begin in base64.
const IMAGES: [&str; 2] = ["iVBORw0KGgo", "/9j/"];

/// A PDF each of whose pages is one picture.
fn scanned_pdf(pages: usize) -> String {
    let stream = |head: &str, data: &str| format!("<<{head}/Length {}>>\nstream\n{data}\nendstream", data.len());
    let image = "/Subtype/Image/Width 200/Height 200/ColorSpace/DeviceGray/BitsPerComponent 8/Filter/ASCIIHexDecode";
    let kids: Vec<_> = (0..pages).map(|page| format!("{} 0 R", page + 5)).collect();
    let page = "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Resources<</XObject<</I 3 0 R>>>>/Contents 4 0 R>>";
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".into(),
        format!("<</Type/Pages/Count {pages}/Kids[{}]>>", kids.join(" ")),
        stream(image, &("00".repeat(20_000) + &"ff".repeat(20_000) + ">")),
        stream("", "200 0 0 200 0 0 cm /I Do"),
    ];
    objects.extend(vec![page.to_owned(); pages]);
    let (mut file, mut table, size) = (String::from("%PDF-1.4\n"), String::new(), objects.len() + 1);
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let end = format!("trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len());
    format!("{file}xref\n0 {size}\n0000000000 65535 f \n{table}{end}")
}

/// `settings` are those of the API's provider.
pub fn sandbox(api: Api, source: &str, server: &Server, settings: &str) -> Sandbox {
    let fixture = |name| std::fs::read(repo("tests/documents/fixtures").join(name)).unwrap();
    let sandbox = api.sandbox(source, server).env("PATH", "").file("all.pdf", scanned_pdf(2));
    let table = format!("[providers.{}]\n", api.model().trim_end_matches("/m"));
    let old = sandbox.read("halo.toml");
    let old = if old.contains(&table) { old } else { format!("{old}\n{table}") };
    let sandbox = sandbox.file("halo.toml", old.replace(&table, &format!("{table}{settings}\n")));
    sandbox.file("scan.png", fixture("scan.png")).file("scan.pdf", fixture("scan.pdf"))
}

fn done(api: Api) -> Reply {
    api.streams(Says::Text("Done"))
}

fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(status, &json!({ "error": { "message": message } }))
}

fn body(server: &Server, index: usize) -> String {
    server.requests()[index].json().to_string()
}

fn images(text: &str) -> usize {
    IMAGES
        .iter()
        .flat_map(|start| [format!("\"{start}"), format!(",{start}")])
        .map(|it| text.matches(&it).count())
        .sum()
}

#[track_caller]
fn assert_image(part: &Value) {
    assert_eq!(images(&part.to_string()), 1, "{:.300}", part.to_string());
}

#[test]
fn a_scanned_page_goes_as_an_image_after_its_label_and_is_stored_nowhere() {
    let places = [
        ("/messages/0/content/0/text", "/messages/0/content/1/image_url/url"),
        ("/input/0/content/0/text", "/input/0/content/1/image_url"),
        ("/messages/0/content/0/text", "/messages/0/content/1/source/data"),
        ("/contents/0/parts/0/text", "/contents/0/parts/1/inlineData/data"),
        ("/messages/0/content", "/messages/0/images/0"),
    ];
    for (api, (label, image)) in APIS.into_iter().zip(places) {
        let server = Server::script([done(api)]);
        let settings = if api == Api::Ollama { "vision = true" } else { "pdf = true" };
        let sandbox = sandbox(api, LOOK, &server, settings);
        assert_eq!(sandbox.run(&["--arg", "name=scan.pdf"]).output(), "Done");
        let sent = server.requests()[0].json();
        assert_eq!(sent.pointer(label), Some(&json!("Page 2 of `scan.pdf`:")), "{api:?}");
        assert_image(sent.pointer(image).unwrap());
        assert!(images(&body(&server, 0)) == 1 && body(&server, 0).contains("Cover letter"));
        let bytes = &sent.pointer(image).unwrap().as_str().unwrap()[100..160];
        let stored = std::fs::read_dir(sandbox.path("data")).unwrap().flat_map(|it| std::fs::read(it.unwrap().path()));
        let stored: String = stored.map(|file| String::from_utf8_lossy(&file).into_owned()).collect();
        assert!(stored.contains("Cover letter") && !(stored + &sandbox.read("events.jsonl")).contains(bytes));
    }
}

#[test]
fn a_pdf_that_is_all_scans_goes_as_a_file_where_the_server_takes_one() {
    let places = [
        "/messages/0/content/1/file/file_data",
        "/input/0/content/1/file_data",
        "/messages/0/content/1/source/data",
        "/contents/0/parts/1/inlineData/data",
    ];
    for (api, place) in APIS.into_iter().zip(places) {
        let server = Server::script([done(api), done(api), refusal(400, "The PDF is not valid."), done(api)]);
        for settings in ["pdf = true", "", "pdf = true"] {
            sandbox(api, LOOK, &server, settings).run(&["--arg", "name=all.pdf"]).exits(0);
        }
        assert_mentions(server.requests()[0].json().pointer(place).unwrap(), "JVBERi0");
        assert_eq!([0, 1, 2, 3].map(|index| images(&body(&server, index))), [0, 2, 0, 2], "{api:?}");
    }
}

#[test]
fn a_picture_in_a_tool_s_result_goes_in_each_api_s_way() {
    let places = [
        "/messages/3/content/1/image_url/url",
        "/input/3/output/1/image_url",
        "/messages/2/content/0/content/1/source/data",
        "/contents/2/parts/0/functionResponse/parts/0/inlineData/data",
        "/messages/3/images/0",
    ];
    let older = (Api::Gemini, "gemini/gemini-2.5-pro", "/contents/3/parts/1/inlineData/data");
    for (api, model, place) in APIS.into_iter().zip(places).map(|(api, it)| (api, api.model(), it)).chain([older]) {
        let server = Server::script([api.streams(Says::ToolCall), done(api)]);
        let sandbox = sandbox(api, LOOK_BY_TOOL, &server, "vision = true");
        sandbox.run(&["-p", "Main", "--arg", "name=x", "--model", model]).exits(0);
        assert_image(server.requests()[1].json().pointer(place).unwrap_or_else(|| panic!("{model} has no {place}")));
        assert!(body(&server, 1).contains("Page 1 of `scan.png`") && !body(&server, 1).contains(r#""text":"""#));
    }
}

#[test]
fn too_many_pages_are_refused_before_any_request() {
    let server = Server::script([]);
    let sandbox = sandbox(Api::Anthropic, LOOK, &server, "pdf = true").file("long.pdf", scanned_pdf(101));
    let error = sandbox.run(&["--arg", "name=long.pdf", "--model", "anthropic/claude-haiku-4-5"]).error("InputError");
    assert_mentions(&error["message"], "101 pages or images, and the limit is 100");
    assert_mentions(&error["help"], "split the file");
    assert!(server.requests().is_empty());
}

#[test]
fn a_file_that_is_too_large_goes_as_the_images_of_its_pages() {
    let server = Server::script([done(Api::Anthropic)]);
    let pdf = scanned_pdf(1);
    let padded = pdf.replace("trailer", &format!("%{}\ntrailer", "x".repeat(24_000_000)));
    let sandbox = sandbox(Api::Anthropic, LOOK, &server, "pdf = true").file("big.pdf", padded);
    sandbox.run(&["--arg", "name=big.pdf"]).exits(0);
    assert_eq!(images(&body(&server, 0)), 1);
}

#[test]
fn a_model_that_takes_no_images_is_never_given_a_scan_as_empty() {
    let cases = [
        ("vision = false", "openai/m", 0),
        ("vision = { m = false }", "openai/m", 0),
        ("", "openai/o3-mini", 0),
        ("vision = { other = false }", "openai/m", 1),
        #[cfg(feature = "local")]
        ("", "local/./none", 0),
    ];
    for (settings, model, requests) in cases {
        let server = Server::script([refusal(404, "No endpoints found that support image input")]);
        let outcome = sandbox(Api::Chat, LOOK, &server, settings).run(&["--arg", "name=scan.pdf", "--model", model]);
        let error = outcome.error("InputError");
        assert_mentions(&error["message"], "page 2 of `scan.pdf`");
        assert_mentions(&error["message"], "takes no images");
        assert_mentions(&error["help"], "install tesseract");
        assert_eq!(server.requests().len(), requests, "{settings}");
    }
}

#[test]
fn ollama_is_asked_whether_a_model_takes_images() {
    let shown = |capability| Reply::json(200, &json!({ "capabilities": ["completion", capability] }));
    let server = Server::script([shown("tools"), shown("vision"), done(Api::Ollama)]);
    let run = || sandbox(Api::Ollama, LOOK, &server, "").run(&["--arg", "name=scan.png"]);
    assert_mentions(&run().error("InputError")["message"], "takes no images");
    run().exits(0);
    assert_eq!((server.requests()[0].path.as_str(), images(&body(&server, 2))), ("/api/show", 1));
}

#[test]
fn an_error_about_one_image_is_reported_without_its_bytes() {
    let server = Server::new(|request| {
        refusal(422, &format!("bad image {}", request.json()["messages"][0]["content"][1]["image_url"]["url"]))
    });
    let error = sandbox(Api::Chat, LOOK, &server, "").run(&["--arg", "name=scan.png"]).error("ProviderError");
    assert!(error["message"].as_str().unwrap().ends_with("bad image \"data:image/png;base64,[base64]"), "{error}");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_prompt_that_is_too_long_suggests_chunks() {
    let messages = [
        "This model's maximum context length is 128000 tokens.",
        "Your input exceeds the context window of this model.",
        "prompt is too long: 200251 tokens > 200000 maximum",
        "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576).",
        "request (6011 tokens) exceeds the available context size (4096 tokens), try increasing it",
    ];
    for (api, message) in APIS.into_iter().zip(messages) {
        let (outcome, server, _) = api.run(&asking("", ""), [refusal(400, message)]);
        assert_mentions(&outcome.error("ProviderError")["help"], "`chunks`");
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn halo_prompt_names_the_pages_that_go_as_pictures() {
    let source = r#"agent A [openai/m]
        pipeline Main(scan: Document) -> String: scan |> A.prompt("Read it.")
        test "a scan" {
          mock A => "Done"
          run Main(scan: "scan.pdf")
          expect (output == "Done")
        }"#;
    let sandbox = sandbox(Api::Chat, source, &Server::script([]), "");
    let shown = sandbox.halo(&["prompt", "main.halo", "--test", "a scan"]).exits(0).stdout;
    assert!(shown.contains("Cover letter") && shown.contains("takes images\npage 2 of scan.pdf"), "{shown}");
    let report = sandbox.halo(&["prompt", "main.halo", "--test", "a scan", "--json"]).json();
    let expected = json!([{ "name": "scan.pdf", "media_type": "application/pdf", "pages": [2] }]);
    assert_eq!(report["calls"][0]["messages"][0]["attachments"], expected);
}

/// `.ci/suites/documents.sh` runs the tests whose paths have this name.
mod documents {
    use super::*;

    #[test]
    #[ignore = "needs tesseract"]
    fn a_server_that_refuses_images_gets_the_text_from_ocr_and_is_not_sent_another() {
        let no = refusal(500, "image input is not supported - hint: you may need to provide the mmproj");
        let server = Server::script([no, done(Api::Chat), done(Api::Chat)]);
        let twice = LOOK.replace("|> A.prompt(", r#"as scan |> A.prompt("First.") |> System.Value(scan) |> A.prompt("#);
        let sandbox = sandbox(Api::Chat, &twice, &server, "").env("PATH", std::env::var_os("PATH").unwrap());
        sandbox.run(&["--arg", "name=scan.png"]).exits(0).says("takes no images, so it gets only the text");
        assert_eq!([0, 1, 2].map(|index| images(&body(&server, index))), [1, 0, 0]);
        assert!(server.requests()[2].prompt().to_lowercase().contains("invoice"));
    }
}
