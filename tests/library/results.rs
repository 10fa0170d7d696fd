//! A result, read into the caller's own type.

use std::collections::BTreeMap;

use halo_runtime::{Error, Program};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::support::Sandbox;

/// The JSON goes through a pipeline, and into `T`.
fn through<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    let sandbox = Sandbox::with("pipeline Same(value: Any): value");
    let program = Program::load(sandbox.path("main.halo")).unwrap();
    let args = RawValue::from_string(format!(r#"{{"value": {json}}}"#)).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(program.run("Same", args))
}

#[test]
fn a_result_keeps_every_digit_or_is_an_error() {
    let wei = "1.123456789012345678";
    assert_eq!(through::<Vec<Box<RawValue>>>(&format!("[{wei}]")).unwrap()[0].get(), wei);
    for error in [
        through::<f64>(wei).unwrap_err(),
        through::<f64>("9007199254740993").unwrap_err(),
        through::<f32>("16777217").unwrap_err(),
        through::<Value>(&format!(r#"{{"in": [{wei}]}}"#)).unwrap_err(),
    ] {
        assert!(matches!(&error, Error::Output(why) if why.contains("more digits")), "{error}");
    }
    assert_eq!(through::<(f64, f32, u64)>("[0.10, 19.99, 18446744073709551615]").unwrap(), (0.1, 19.99, u64::MAX));
}

#[test]
fn a_result_is_read_into_any_shape_that_serde_has() {
    #[derive(Debug, Deserialize, PartialEq)]
    enum Shape {
        Dot,
        Circle(f64),
        Box { side: u8 },
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Drawing {
        shapes: Vec<Shape>,
        names: BTreeMap<u32, Option<String>>,
        any: Value,
    }
    let text = r#"{"shapes": ["Dot", {"Circle": 2}, {"Box": {"side": 3}}], "names": {"1": "a", "2": null},
                   "any": [true, -1, 1e21], "unread": 0.10000000000000000001}"#;
    let drawing = through::<Drawing>(text).unwrap();
    assert_eq!(drawing, serde_json::from_str(text).unwrap());
    assert_eq!(drawing.any, json!([true, -1, 1e21]));
}

#[test]
fn a_flagged_result_comes_with_its_flags() {
    let sandbox = Sandbox::with("@check('small', 'output < 10')\npipeline Big() -> Integer: 12");
    let program = Program::load(sandbox.path("main.halo")).unwrap();
    let run = program.run_with_remarks::<u8>("Big", ());
    let (output, _, remarks) = tokio::runtime::Runtime::new().unwrap().block_on(run).unwrap();
    assert_eq!((output, remarks.flags), (12, vec!["small".to_owned()]));
}
