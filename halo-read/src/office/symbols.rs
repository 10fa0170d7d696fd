//! The characters that the codes of symbol fonts stand for.

/// The Symbol font from 0x20 and from 0xA0. Its remaining codes are pieces of tall brackets.
const SYMBOL_LOW: &str =
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
const SYMBOL_HIGH: &str = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑";

/// Office stores a symbol font's code either as it is, or added to this.
pub const PRIVATE_USE: u32 = 0xF000;

#[derive(Clone, Copy)]
pub enum SymbolFont {
    Symbol,
    Wingdings,
    Wingdings2,
    Other,
}

impl SymbolFont {
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "symbol" => Some(Self::Symbol),
            "wingdings" => Some(Self::Wingdings),
            "wingdings 2" => Some(Self::Wingdings2),
            "wingdings 3" | "webdings" => Some(Self::Other),
            _ => None,
        }
    }

    /// What the font draws for a stored character, or `�` if that is not known.
    pub fn character(self, stored: char) -> char {
        let code = u32::from(stored);
        let Ok(code) = u8::try_from(code.checked_sub(PRIVATE_USE).unwrap_or(code)) else { return stored };
        let drawn = match (self, code) {
            (_, ..=0x20) => Some(' '),
            (Self::Symbol, ..0xA0) => SYMBOL_LOW.chars().nth(usize::from(code - 0x20)),
            (Self::Symbol, _) => SYMBOL_HIGH.chars().nth(usize::from(code - 0xA0)),
            (Self::Wingdings, 0x28) => Some('☎'),
            (Self::Wingdings, 0x2A) => Some('✉'),
            (Self::Wingdings, 0x4A) => Some('☺'),
            (Self::Wingdings, 0x4C) => Some('☹'),
            (Self::Wingdings, 0x6C | 0x9F | 0xA7) => Some('•'),
            (Self::Wingdings, 0x6E) => Some('■'),
            (Self::Wingdings, 0xA1) => Some('○'),
            (Self::Wingdings, 0xAB) => Some('★'),
            (Self::Wingdings, 0xDF | 0xE7) => Some('←'),
            (Self::Wingdings, 0xE0 | 0xE8) => Some('→'),
            (Self::Wingdings, 0xE1 | 0xE9) => Some('↑'),
            (Self::Wingdings, 0xE2 | 0xEA) => Some('↓'),
            (Self::Wingdings, 0x6F..=0x72 | 0xA8) | (Self::Wingdings2, 0xA3) => Some('☐'),
            (Self::Wingdings, 0xFB) | (Self::Wingdings2, 0x4F) => Some('✗'),
            (Self::Wingdings, 0xFC) | (Self::Wingdings2, 0x50) => Some('✓'),
            (Self::Wingdings, 0x78 | 0xFD) | (Self::Wingdings2, 0x51 | 0x53 | 0x54) => Some('☒'),
            (Self::Wingdings, 0xFE) | (Self::Wingdings2, 0x52) => Some('☑'),
            _ => None,
        };
        drawn.unwrap_or(char::REPLACEMENT_CHARACTER)
    }
}
