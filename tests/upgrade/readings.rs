//! Halo 0.1.0 took the example in a model's refusal for its answer, and went on with it.

use super::*;

#[test]
fn a_reply_that_is_refused_today_fails_its_task() {
    let shop = Shop::new(&[]);
    let id = shop.id("Refused", "paused");
    shop.approve(&id).says("reads a stored reply differently").error("PolicyViolation");
    assert_eq!(shop.id("Refused", "failed"), id);
    assert_eq!(shop.trace(&id).last().unwrap()["event"], "task_failed");
    assert_eq!(shop.calls(), (0, 0));
}

#[test]
fn a_correction_that_leads_to_the_same_write_does_not_repeat_it() {
    let shop = Shop::new(&[SAMPLE]);
    let id = shop.id("Corrected", "paused");
    shop.approve(&id).exits(4).says("Close the books?");
    assert_eq!(shop.approve(&id).output(), json!({ "name": "sample", "count": 1 }));
    shop.replay(&id).exits(0);
    assert_eq!(shop.calls(), (1, 0));
    assert_eq!(shop.task("Corrected", "completed")["usage"]["input_tokens"], 20);
}

#[test]
fn a_correction_that_leads_to_another_write_fails_the_task() {
    let shop = Shop::new(&[GEAR]);
    let id = shop.id("Corrected", "paused");
    shop.approve(&id).says("could repeat").error("ToolError");
    shop.replay(&id).error("ToolError");
    assert_eq!(shop.calls(), (1, 0));
}

#[test]
fn what_was_answered_about_the_earlier_reading_is_asked_again() {
    let shop = Shop::new(&[GEAR, "five gears"]);
    let id = shop.id("Described", "paused");
    shop.approve(&id).exits(4).says("Publish five gears?");
    assert_eq!(shop.approve(&id).output(), "five gears");
    assert_eq!(shop.replay(&id).output(), "five gears");
    assert_eq!(shop.calls(), (2, 0));
}
