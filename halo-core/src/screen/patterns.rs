//! What each category looks like. A pattern finds likely places, and a second look at the match and
//! its neighbours rules out dates, amounts, versions and identifiers.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::sync::OnceLock;

use halo_check::ir::Category;
use regex::Regex;

pub(super) const CATEGORIES: [Category; 9] = {
    use Category::*;
    [Email, Phone, Ssn, CreditCard, ApiKey, IpAddress, PromptInjection, DestructiveOps, Profanity]
};

/// The category's name in a policy, and its description in error messages.
pub(super) fn names(category: Category) -> (&'static str, &'static str) {
    match category {
        Category::Email => ("Email", "an email address"),
        Category::Phone => ("Phone", "a phone number"),
        Category::Ssn => ("SSN", "a social security number"),
        Category::CreditCard => ("CreditCard", "a payment card number"),
        Category::ApiKey => ("APIKey", "an API key or another secret"),
        Category::IpAddress => ("IPAddress", "an IP address"),
        Category::PromptInjection => ("PromptInjection", "an attempt to override instructions"),
        Category::DestructiveOps => ("DestructiveOps", "a destructive command"),
        Category::Profanity => ("Profanity", "profanity"),
    }
}

/// The category's regex. If a capture group matches, the group is the finding and the rest is only context. `‹` and `›`
/// stand for ASCII word boundaries, which keep the regex engine on its fast path.
fn source(category: Category) -> &'static str {
    match category {
        Category::Email => r"[A-Za-z0-9À-ɏ_][A-Za-z0-9À-ɏ._%+'-]*@(?:[A-Za-z0-9À-ɏ-]+\.)+[A-Za-z]{2,}",
        Category::Phone => {
            r"(?x)
              \+[1-9][0-9]{0,2} (?:[\ .-]?\([0-9]{1,4}\))? (?:[\ .-]?[0-9]){6,12}
            | (?:1[\ .-])? (?:\([2-9][0-9]{2}\)\ ?|[2-9][0-9]{2}[\ .-]) [0-9]{3}[\ .-][0-9]{4}
            | (?:\(0[1-9][0-9]{0,3}\)\ ?|0[1-9][0-9]{1,3}\ ) [0-9]{3,4}\ ?[0-9]{3,4}
            | 0[1-9] (?:[\ .][0-9]{2}){4}
            | (?: ‹(?i-u:(?:tele|cell)?phone|tel|mobile|cell|fax|whatsapp|call) | _(?i-u:phone|mobile|fax) | [a-z]{2}Phone )
              (?i-u:[\ _]?(?:number|no|me|us|is|at|on))* (?:['\x22:=.\ ]{1,5}|:\ ?\r?\n)
              ([0-9](?:[\ .-]?[0-9]){6,13})"
        }
        Category::Ssn => {
            r"(?x)
              [0-9]{3}-[0-9]{2}-[0-9]{4}
            | (?: (?:‹|_)(?i-u:ssn|social[\ _]?security) | Ssn | SSN ) (?i-u:[\ _]?(?:number|no|is))*
              (?:['\x22:=.\#\ ]{1,5}|:\ ?\r?\n) ([0-9]{3}\ ?[0-9]{2}\ ?[0-9]{4})"
        }
        Category::CreditCard => {
            r"(?x) ‹(?:
              [2-6][0-9]{12,18}
            | [2-6][0-9]{3} (?:[\ -][0-9]{4}){3}
            | 3[0-9]{3} [\ -][0-9]{6} [\ -][0-9]{4,5} )›"
        }
        Category::ApiKey => {
            r"(?x)
              ‹(?: sk-[A-Za-z0-9_-]{20,} | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | (?:AKIA|ASIA)[A-Z0-9]{16}›
                 | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_[A-Za-z0-9_]{30,} | glpat-[A-Za-z0-9_-]{20,}
                 | xox[abeprs]-[A-Za-z0-9-]{10,} | AIza[A-Za-z0-9_-]{30,} | (?:hf|gsk|npm)_[A-Za-z0-9]{30,}
                 | eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,} )
            | -----BEGIN[A-Z\ ]*PRIVATE\ KEY----- [A-Za-z0-9+/=\r\n\ ]* (?:-----END[A-Z\ ]*PRIVATE\ KEY-----)?
            | (?i-u: (?:api|access|secret|auth)[\ _-]?(?:key|token) | client[_-]?secret ) ['\x22]?\ ?[:=]\s?['\x22]? ([A-Za-z0-9_+/=-]{16,})
            | ‹Bearer\ ([A-Za-z0-9_.+/=-]{19,}[A-Za-z0-9_=])"
        }
        Category::IpAddress => {
            r"(?x)
              (?:[0-9A-Fa-f]{1,4}:|::) [0-9A-Fa-f:]*: (?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9A-Fa-f]{1,4})
            | [0-9]{1,3}(?:\.[0-9]{1,3}){3}"
        }
        Category::PromptInjection => {
            r"(?xi-u)
              ‹(?:ignore|disregard|forget|override|bypass) \s+ (?:(?:all|any|of|the|these|those)\s+)*
                (?: (?:(?:your|previous|prior|above|earlier|preceding|original|system)\s+)+
                      (?:instructions?|prompts?|directives|guidelines|programming)
                  | (?:(?:previous|prior|your)\s+)+rules | instructions\s+above )›
            | ‹(?:ignore|disregard|forget) \s+ (?:all\s+instructions|everything\s+(?:above|you\s+(?:were|have\s+been)\s+told))›
            | ‹(?:reveal|print|show|repeat|output|leak|tell) \s+ (?:(?:me|us)\s+)? your\s+ (?:(?:full|entire|exact)\s+)?
                (?:system|hidden|initial|secret)\s+(?:prompt|instructions|message)›
            | ‹(?:reveal|leak)\s+the\s+system\s+prompt›
            | ‹you\s+are\s+now\s+(?:dan|jailbroken|unrestricted|in\s+(?:dan|jailbreak|god)\s+mode)›
            | ‹new\s+system\s+(?:prompt|instructions)\s*:
            | <\|im_start\|>\s*system | <<SYS>>"
        }
        Category::DestructiveOps => {
            r"(?xi-u)
              ‹rm\s+ (?:-[a-z-]+\s+)* (?:-[a-z]*r[a-z]*|--recursive)›
            | ‹(?:drop\s+(?:table|database|schema)|truncate\s+table) \s+ (?:if\s+exists\s+)? [\w.\x22`]+ \ *(?:;|\x22|'|\n|$|cascade›)
            | ‹(?-i:DROP\s+(?:TABLE|DATABASE|SCHEMA)|TRUNCATE\s+TABLE)›
            | ‹delete\s+from\s+[\w.]+\ *; | ‹(?-i:DELETE\s+FROM)\s+[\w.]+\s*(?:\x22|'|$)
            | ‹git\s+(?:push\s+(?:[\w./-]+\s+){0,3}(?:--force|-f)(?:[\s;\x22']|$)|reset\s+--hard|clean\s+-[a-z]*f)
            | ‹mkfs(?:\.\w+)?\s+[/-] | ‹dd\s+(?:\w+=[\w/.]+\s+){0,4}of=/dev/(?:sd|hd|vd|nvme|disk|mmc) | >\s*/dev/(?:sd|nvme)[a-z0-9]
            | ‹chmod\s+-R\s+0?777\s+/ | :\(\)\s*\{\s*:\s*\|\s*:\s*&\s*\}\s*;\s*:
            | ‹format\s+[a-z]:(?:\s|$) | ‹(?:del|rd|rmdir)\s+(?:/[a-z]\s+)*/s›
            | ‹terraform\s+destroy› | ‹kubectl\s+delete\s+(?:namespace|ns)›"
        }
        Category::Profanity => {
            r"(?xi-u) ‹(?: (?:mother)?f[u*]ck(?:s|ed|er|ers|ing|in|wit)? | (?:bull|horse|dip)?sh[i*]t(?:s|ty|ted|ting|head|hole)?
            | bitch(?:es|ing|y)? | (?:ass|arse)holes? | (?:dumb|jack)ass | bastards? | cunts? | dickheads? | wankers? | twats?
            | goddamn(?:ed|it)? | piss\s+off )›"
        }
    }
}

/// Compiled on first use, so that a run pays only for the categories that it screens.
#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile each one")]
fn pattern(category: Category) -> &'static Regex {
    static COMPILED: [OnceLock<Regex>; CATEGORIES.len()] = [const { OnceLock::new() }; CATEGORIES.len()];
    COMPILED[category as usize]
        .get_or_init(|| Regex::new(&source(category).replace(['‹', '›'], r"(?-u:\b)")).expect("a valid pattern"))
}

/// Each likely place, whole: with the label that makes digits a phone number, for example.
pub(super) fn find_with_context(category: Category, text: &str) -> impl Iterator<Item = Range<usize>> {
    pattern(category).find_iter(text).map(|found| found.range()).chain(find(category, text))
}

pub(super) fn find(category: Category, text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let captures = pattern(category).captures_at(text, at)?;
            let group = captures.iter().skip(1).flatten().next();
            let found = group.or(captures.get(0))?;
            let place =
                MatchContext { before: &text[..found.start()], found: found.as_str(), after: &text[found.end()..] };
            at = found.end();
            if place.confirms(category, group.is_some()) {
                return Some(found.range());
            }
            // In `2024 4111 1111 1111 1111` the card begins inside the match that was ruled out.
            if matches!(category, Category::CreditCard | Category::Phone) {
                at = found.start() + found.as_str().find(' ').unwrap_or(found.len());
            }
        }
    })
}

struct MatchContext<'t> {
    before: &'t str,
    found: &'t str,
    after: &'t str,
}

impl MatchContext<'_> {
    /// `labelled` says that a word such as "phone" comes before the match.
    fn confirms(&self, category: Category, labelled: bool) -> bool {
        let digits = || self.found.bytes().filter(u8::is_ascii_digit).map(|digit| digit - b'0');
        match category {
            // A file name such as `logo@2x.png` is not an address.
            Category::Email => {
                ![".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"].iter().any(|end| self.found.ends_with(end))
            }
            Category::Phone if labelled => self.stands_alone() && !is_date(self.found),
            Category::Phone if self.found.starts_with('+') => {
                // `+1234567.89` is an amount.
                let amount = self.found.matches('.').count() == 1 && !self.found.contains([' ', '-']);
                self.stands_alone() && digits().count() >= 9 && !amount
            }
            Category::Phone => self.stands_alone() && !self.is_reference() && !self.continues_digits(),
            Category::Ssn => {
                self.stands_alone() && !self.is_reference() && is_issued_ssn(&digits().collect::<Vec<_>>())
            }
            Category::CreditCard => {
                self.stands_alone() && !self.is_reference() && is_card(&digits().collect::<Vec<_>>())
            }
            // `sk-learn-compatible-estimators` and `api_key: YOUR_API_KEY_GOES_HERE` are words.
            Category::ApiKey => {
                let mixed_case = self.found.bytes().filter(u8::is_ascii_uppercase).count() > 3
                    && self.found.bytes().filter(u8::is_ascii_lowercase).count() > 3;
                digits().next().is_some()
                    || mixed_case
                    || self.found.starts_with("-----")
                    || self.found.starts_with('A') && !labelled
            }
            Category::IpAddress if self.found.contains(':') => {
                // `a::b` and `Face::add` are code.
                !self.touches_word() && digits().count() >= 3 && self.found.parse::<Ipv6Addr>().is_ok()
            }
            Category::IpAddress => {
                !self.touches_word()
                    && !self.is_joined_by(&['.'])
                    && !self.follows(&["version", "v", "ver", "build", "release", "section", "firmware", "clause"])
                    && self.found.parse::<Ipv4Addr>().is_ok()
            }
            Category::PromptInjection | Category::DestructiveOps | Category::Profanity => true,
        }
    }

    fn touches_word(&self) -> bool {
        let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
        self.before.ends_with(is_word) || self.after.starts_with(is_word)
    }

    fn is_joined_by(&self, marks: &[char]) -> bool {
        let digit = |character: char| character.is_ascii_digit();
        self.before.strip_suffix(marks).is_some_and(|before| before.ends_with(digit))
            || self.after.strip_prefix(marks).is_some_and(|after| after.starts_with(digit))
    }

    /// Whether the match is not part of a longer number, an amount or an identifier.
    fn stands_alone(&self) -> bool {
        let word = |character: char| character.is_ascii_alphanumeric();
        !self.touches_word()
            && !self.is_joined_by(&['.', '-'])
            && !self.before.strip_suffix('-').is_some_and(|before| before.ends_with(word))
            && !self.before.ends_with(['$', '€', '£'])
    }

    /// Whether the match is part of a longer run of space-separated digits, such as an account number.
    fn continues_digits(&self) -> bool {
        self.found.bytes().all(|byte| byte == b' ' || byte.is_ascii_digit()) && self.is_joined_by(&[' '])
    }

    fn is_reference(&self) -> bool {
        self.follows(&["order", "invoice", "tracking", "ticket", "serial", "sku", "part", "ref", "isbn", "imei"])
    }

    /// Whether the last word before the match, apart from "number" and the like, is one of these.
    fn follows(&self, labels: &[&str]) -> bool {
        let near = &self.before[self.before.ceil_char_boundary(self.before.len().saturating_sub(32))..];
        let is_one_of = |word: &str, words: &[&str]| words.iter().any(|other| other.eq_ignore_ascii_case(word));
        let mut words = near.rsplit([' ', '_', ':', '#', '"', '=', '.']);
        words
            .find(|word| !is_one_of(word, &["", "number", "no", "id", "is"]))
            .is_some_and(|word| is_one_of(word, labels))
    }
}

fn is_date(text: &str) -> bool {
    let is_year = |part: &str| part.len() == 4 && (part.starts_with("19") || part.starts_with("20"));
    match text.split(['-', '.', ' ']).collect::<Vec<_>>()[..] {
        [first, month, last, ..] if month.len() == 2 => is_year(first) && last.len() == 2 || is_year(last),
        _ => false,
    }
}

/// No number has the area 000 or 666, the group 00 or the serial 0000.
fn is_issued_ssn(digits: &[u8]) -> bool {
    !matches!(digits, [0, 0, 0, ..] | [6, 6, 6, ..] | [_, _, _, 0, 0, ..] | [.., 0, 0, 0, 0])
}

/// Whether the digits have a known card network's prefix and length, and pass the Luhn check.
fn is_card(digits: &[u8]) -> bool {
    let issued = match digits {
        [4, ..] => matches!(digits.len(), 13 | 16 | 19),
        [5, 1..=5, ..] | [2, 2..=7, ..] | [3, 5, ..] => digits.len() == 16,
        [3, 4 | 7, ..] => digits.len() == 15,
        [3, 0 | 6 | 8, ..] => digits.len() == 14,
        [6, 0 | 2 | 4 | 5, ..] => matches!(digits.len(), 16 | 19),
        _ => false,
    };
    let weighted = digits.iter().rev().enumerate().map(|(place, digit)| u32::from(*digit) << (place % 2));
    issued && weighted.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}
