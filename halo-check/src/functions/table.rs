//! Every function: its signature, its doc and an example. The tests run each example.

use super::Shape::{self, *};
use super::{Content, Definition};

/// The parameters in square brackets may be left out.
macro_rules! functions {
    ($($group:literal {$(
        $function:ident $name:literal ($($required:ident: $shape:expr),*) [$($optional:ident: $optional_shape:expr),*]
        -> $result:expr, $content:ident, $doc:literal $example:literal => $value:literal;
    )*})*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function {
            $($($function,)*)*
        }

        /// In the order of [`Function`], which is that of the manual.
        pub const FUNCTIONS: &[Definition] = &[$($(Definition {
            function: Function::$function,
            name: $name,
            group: $group,
            parameters: &[$((stringify!($required), $shape),)* $((stringify!($optional), $optional_shape),)*],
            required: [$(stringify!($required)),*].len(),
            result: $result,
            content: Content::$content,
            doc: $doc,
            example: ($example, $value),
        },)*)*];
    };
}

const ITEMS: Shape = List(&T);
const SEQUENCE: Shape = Either(&[ITEMS, Text]);
const OBJECT: Shape = Map(&Any);
const DAY: Shape = Either(&[Date, DateTime]);

functions! {
    "Lists" {
        Size "size" (value: Either(&[List(&Any), Text, OBJECT])) [] -> Integer, Nothing,
        "The number of items, characters or fields."
        r#"size("naïve")"# => "5";

        Filter "filter" (list: ITEMS, by: Lambda(&Boolean)) [] -> ITEMS, Part,
        "The items for which the condition holds, in order."
        "filter([3, -1, 2], n => n > 0)" => "[3, 2]";

        Map "map" (list: ITEMS, by: Lambda(&U)) [] -> List(&U), Part,
        "What the lambda gives for each item."
        "map([1, 2], n => n * 10)" => "[10, 20]";

        Flatten "flatten" (lists: List(&ITEMS)) [] -> ITEMS, Whole,
        "The items of each list, in one list. It goes one level deep."
        "flatten([[1, 2], [], [3]])" => "[1, 2, 3]";

        Sort "sort" (list: ITEMS) [by: Lambda(&Ordered), descending: Boolean] -> ITEMS, Whole,
        "The items in order. Equal ones keep their order, and `null` comes last. A list as the key sorts by its first \
         item, then by its second."
        r#"sort(["bb", "a", "cc"], by: word => size(word), descending: true)"# => r#"["bb", "cc", "a"]"#;

        Unique "unique" (list: ITEMS) [by: Lambda(&Any)] -> ITEMS, Part,
        "The first item of each set of equal ones, in order."
        r#"unique(["Tea", "tea", "milk"], by: word => lower(word))"# => r#"["Tea", "milk"]"#;

        Group "group" (list: ITEMS, by: Lambda(&U)) [] -> List(&Record(&[("key", U), ("items", ITEMS)])), Whole,
        "The items that share a key, with the keys in the order in which they first occur."
        "group([1, 2, 3], by: n => mod(n, 2))" => "[{ key: 1, items: [1, 3] }, { key: 0, items: [2] }]";

        First "first" (list: ITEMS) [] -> Optional(&T), Part,
        "The first item, or `null` if there is none."
        "first([{ id: 7 }, { id: 8 }]).id" => "7";

        Last "last" (list: ITEMS) [] -> Optional(&T), Part,
        "The last item, or `null` if there is none."
        "last([1, 2, 3])" => "3";

        Slice "slice" (value: SEQUENCE, start: Integer) [end: Integer] -> Subject, Part,
        "The items or characters from `start` up to, but not including, `end`. A negative position counts from the \
         end, and one past either end stops there."
        "slice([1, 2, 3, 4], -3, 3)" => "[2, 3]";

        Reverse "reverse" (value: SEQUENCE) [] -> Subject, Whole,
        "The items or characters from last to first. A letter keeps its accents."
        "reverse([1, 2, 3])" => "[3, 2, 1]";

        Zip "zip" (first: ITEMS, second: List(&U)) [] -> List(&Record(&[("first", T), ("second", U)])), Whole,
        "Pairs the items of two lists. It is an error if their lengths differ."
        r#"zip(["a", "b"], [1, 2])"# => r#"[{ first: "a", second: 1 }, { first: "b", second: 2 }]"#;

        Range "range" (start: Integer) [end: Integer, step: Integer] -> List(&Integer), Nothing,
        "The whole numbers from `start` up to, but not including, `end`. With one argument, they run from 0 up to it."
        "range(2, 10, step: 3)" => "[2, 5, 8]";

        Any "any" (list: ITEMS) [by: Lambda(&Boolean)] -> Boolean, Nothing,
        "Whether the condition holds for some item. It is false for an empty list."
        "any([1, 5], n => n > 3)" => "true";

        All "all" (list: ITEMS) [by: Lambda(&Boolean)] -> Boolean, Nothing,
        "Whether the condition holds for every item. It is true for an empty list."
        "all([1, 5], n => n > 3)" => "false";

        Min "min" (list: ITEMS) [by: Lambda(&Ordered)] -> Optional(&T), Part,
        "The first of the lowest items, or `null` if there is none. Items whose key is `null` are passed over. \
         `min(a, b)` is `min([a, b])`."
        r#"min(["pear", "fig"], by: word => size(word))"# => r#""fig""#;

        Max "max" (list: ITEMS) [by: Lambda(&Ordered)] -> Optional(&T), Part,
        "The first of the highest items, or `null` if there is none. Items whose key is `null` are passed over. \
         `max(a, b)` is `max([a, b])`."
        "max(0, -5)" => "0";

        Sum "sum" (value: ITEMS) [by: Lambda(&Number)] -> Numeric, Nothing,
        "The exact sum. It is 0 for an empty list."
        "sum([0.1, 0.2])" => "0.3";

        Mean "mean" (list: ITEMS) [by: Lambda(&Number)] -> Optional(&Number), Nothing,
        "The average, or `null` for an empty list."
        "mean([1, 2])" => "1.5";
    }

    "Text" {
        Join "join" (list: List(&Either(&[Text, Number])), separator: Text) [] -> Text, Whole,
        "The items with the separator between them."
        r#"join(["a", "b"], ", ")"# => r#""a, b""#;

        Split "split" (text: Text, separator: Text) [] -> List(&Text), Whole,
        "The pieces between the separators, empty ones included. An empty separator gives each letter with its accents."
        r#"split("a,,b", ",")"# => r#"["a", "", "b"]"#;

        Lines "lines" (text: Text) [] -> List(&Text), Whole,
        "The lines, without their ends. A line may end in LF or CRLF, and the last need not end."
        r#"lines("one\r\ntwo\n")"# => r#"["one", "two"]"#;

        Trim "trim" (text: Text) [] -> Text, Whole,
        "The text without the white space at either end."
        r#"trim("  hi\n")"# => r#""hi""#;

        Lower "lower" (text: Text) [] -> Text, Whole,
        "The text in lower case, by Unicode's rules."
        r#"lower("ÉCOLE")"# => r#""école""#;

        Upper "upper" (text: Text) [] -> Text, Whole,
        "The text in upper case, by Unicode's rules."
        r#"upper("straße")"# => r#""STRASSE""#;

        Replace "replace" (text: Text, old: Text, new: Text) [] -> Text, Whole,
        "The text with `new` in place of each `old`, which is plain text and may not be empty."
        r#"replace("a.b.c", ".", "/")"# => r#""a/b/c""#;

        StartsWith "starts_with" (text: Text, prefix: Text) [] -> Boolean, Nothing,
        "Whether the text starts with the prefix."
        r#"starts_with("INV-7", "INV")"# => "true";

        EndsWith "ends_with" (text: Text, suffix: Text) [] -> Boolean, Nothing,
        "Whether the text ends with the suffix."
        r#"ends_with("scan.pdf", ".txt")"# => "false";

        Matches "matches" (text: Text, pattern: Pattern) [] -> Boolean, Nothing,
        "Whether the text contains a match of the regular expression. Use `^` and `$` for the whole text."
        r#"matches("INV-2041", "^INV-\d+$")"# => "true";

        Chunks "chunks" (whole: Either(&[Document, Text]), size: Integer) [overlap: Integer] -> List(&Document), Whole,
        "The text in pieces of at most `size` characters, cut between paragraphs where it can be, or else between \
         lines, sentences or words. Each repeats up to `overlap` characters of the one before, and remembers its place."
        r#"chunks("One two.\n\nThree.", size: 12).*.text"# => r#"["One two.", "Three."]"#;

        ParseJson "parse_json" (text: Text) [] -> Any, Whole,
        "The value that the text holds as strict JSON. It is dynamic until it is validated."
        r#"parse_json('{"n": 1}').n"# => "1";

        ToJson "to_json" (value: Any) [] -> Text, Whole,
        "The value as compact JSON."
        "to_json({ n: 1.50 })" => r#"'{"n":1.50}'"#;
    }

    "Numbers" {
        Abs "abs" (number: Number) [] -> Numeric, Whole,
        "The number without its sign."
        "abs(-2.5)" => "2.5";

        Round "round" (number: Number) [digits: Integer] -> Number, Whole,
        "The nearest number with this many digits after the point, or the nearest Integer. A half goes away from zero."
        "round(2.675, 2)" => "2.68";

        Floor "floor" (number: Number) [] -> Integer, Whole,
        "The highest whole number that is not above it."
        "floor(-1.5)" => "-2";

        Ceil "ceil" (number: Number) [] -> Integer, Whole,
        "The lowest whole number that is not below it."
        "ceil(1.2)" => "2";

        Mod "mod" (number: Number, divisor: Number) [] -> Numeric, Nothing,
        "What is left after division. It has the sign of the divisor."
        "mod(-7, 3)" => "2";
    }

    "Objects" {
        Keys "keys" (object: OBJECT) [] -> List(&Text), Part,
        "The names of the fields, in order."
        "keys({ a: 1, b: 2 })" => r#"["a", "b"]"#;

        Values "values" (object: Map(&T)) [] -> ITEMS, Whole,
        "The values of the fields, in order."
        "values({ a: 1, b: 2 })" => "[1, 2]";

        Entries "entries" (object: Map(&T)) [] -> List(&Record(&[("key", Text), ("value", T)])), Whole,
        "Each field as its name and its value, in order."
        "entries({ a: 1 })" => r#"[{ key: "a", value: 1 }]"#;

        Get "get" (from: Either(&[Map(&T), ITEMS]), key: Either(&[Text, Integer])) [default: T] -> Optional(&T), Part,
        "The field or the item at a computed key. If there is none, or it is `null`, the result is the default. A \
         negative position counts from the end."
        r#"get({ en: "Hello" }, "fr", default: "Hi")"# => r#""Hi""#;

        Merge "merge" (object: Map(&T), other: Map(&T)) [] -> Map(&T), Whole,
        "The fields of both. Where both have a field, that of `other` wins."
        "merge({ a: 1, b: 2 }, { b: 3 })" => "{ a: 1, b: 3 }";
    }

    "Dates" {
        Date "date" (text: Text) [] -> Date, Whole,
        "The date that is written as `YYYY-MM-DD`, or the day of a `DateTime` at its own offset."
        r#"date("2026-03-31T23:30:00-05:00")"# => r#""2026-03-31""#;

        AddDays "add_days" (date: DAY, days: Integer) [] -> Subject, Whole,
        "The date this many days later, or earlier if the number is negative. A `DateTime` keeps its time and offset."
        r#"add_days(date("2028-02-28"), 2)"# => r#""2028-03-01""#;

        DaysBetween "days_between" (from: DAY, to: DAY) [] -> Integer, Nothing,
        "How many calendar days `to` is after `from`. It is negative if `to` comes first."
        r#"days_between(date("2026-01-01"), date("2026-03-01"))"# => "59";
    }

    "Conditions" {
        If "if" (condition: Boolean, then: T, otherwise: T) [] -> T, Part,
        "One of two values. The other is not evaluated."
        r#"if(2 > 1, "yes", 1 / 0)"# => r#""yes""#;
    }
}
