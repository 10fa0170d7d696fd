//! The numbers and the word boundaries of a text.

use halo_core::evidence::{is_word_boundary, numbers};

/// Each mention as `text=reading|reading`.
fn mentions(text: &str) -> String {
    let shown = numbers(text).map(|mention| {
        let readings: Vec<_> = mention.readings.iter().map(|reading| reading.as_str()).collect();
        format!("{}={}", &text[mention.range.clone()], readings.join("|"))
    });
    shown.collect::<Vec<_>>().join("; ")
}

#[test]
fn each_number_is_read_in_every_way_that_it_may_be_meant() {
    let cases = [
        ("$1,200.50", "1,200.50=1200.5"),
        ("1.200,50 €", "1.200,50=1200.5"),
        ("1 200,5", "1 200,5=1200.5; 1=1; 200,5=200.5"),
        ("1\u{202f}200,5", "1\u{202f}200,5=1200.5"),
        ("10 000 people", "10 000=10000"),
        ("1,200", "1,200=1200|1.2"),
        ("$1,200", "1,200=1200"),
        ("0,500", "0,500=0.5"),
        ("1'200.00 and 12,34,567", "1'200.00=1200; 12,34,567=1234567"),
        ("25kg RM9.00 007", "25=25; 9.00=9; 007=7"),
        ("12.25.", "12.25=12.25"),
        ("31.03.2018", "31=31; 03=3; 2018=2018"),
        ("bolt,3,25", "3,25=3.25; 3=3; 25=25"),
        ("$.50 No.50", ".50=0.5; 50=50"),
        ("is -5, or -$6", "-5=-5; -$6=-6"),
        ("5-10 A-7", "5=5; 10=10; 7=7"),
        ("10 -15", "10=10; -15=-15|15"),
        ("(5.00) (5) 2.50-", "5.00=5|-5; 5=5; 2.50=2.5|-2.5"),
        ("1.5e3 1e300", "1.5e3=1500; 1e300=1e300"),
        ("$1.5 million", "1.5 million=1500000; 1.5=1.5"),
        ("5k 5m $5m", "5k=5000; 5=5; 5=5; 5m=5000000; 5=5"),
        ("1½ cups", "1½=1.5"),
        ("２５個 ٢٥", "２５=25; ٢٥=25"),
        ("Twenty-five, twenty five", "Twenty-five=25; twenty five=25"),
        ("a table for two", "two=2"),
        ("someone often", ""),
        ("a hundred and one", "a hundred and one=101"),
        ("one hundred and two hundred", "one hundred=100; two hundred=200"),
        ("two thousand and three thousand", "two thousand=2000; three thousand=3000"),
        ("one million two hundred thousand and six", "one million two hundred thousand and six=1200006"),
        ("two and a half million", "two and a half million=2500000"),
        ("half a dozen", "half a dozen=6"),
        ("minus three point one four", "minus three point one four=-3.14"),
        ("the twenty-fifth", "twenty-fifth=25"),
        ("five six", "five=5; six=6"),
    ];
    for (text, expected) in cases {
        assert_eq!(mentions(text), expected, "in {text:?}");
    }
}

#[test]
fn a_boundary_is_never_inside_a_word_a_number_or_a_character() {
    let cases = [
        "|12| |High|,|St|",
        "|$|1,200.50|.|",
        "|a|,|7|,|12|",
        "|Ada|'|s| |can't|",
        "|cafe\u{301}| |soft\u{ad}ware|",
        "|pre|-|tax| |dis-\nagree|",
        "|東|京|2020|年|",
    ];
    for marked in cases {
        let text = marked.replace('|', "");
        let mut found = text.clone();
        (0..=text.len() + 1).rev().filter(|at| is_word_boundary(&text, *at)).for_each(|at| found.insert(at, '|'));
        assert_eq!(found, marked);
    }
}
