//! What an element's name and its own `style` say about how its text stands among its neighbours.

use scraper::ElementRef;

pub struct Looks {
    pub is_struck: bool,
    /// Raised or lowered.
    pub is_off_the_line: bool,
    /// The white space that its style puts around it.
    pub gap: &'static str,
}

impl Looks {
    pub fn of(element: ElementRef) -> Self {
        let name = element.value().name();
        let mut looks = Self {
            is_struck: matches!(name, "del" | "s" | "strike"),
            is_off_the_line: matches!(name, "sup" | "sub"),
            gap: "",
        };
        let style = element.attr("style").unwrap_or_default().to_ascii_lowercase();
        for (property, value) in style.split(';').filter_map(|declaration| declaration.split_once(':')) {
            let mut words = value.split(|it: char| it.is_whitespace() || it == '!').filter(|word| !word.is_empty());
            match property.trim() {
                "display" => {
                    looks.gap = match words.next() {
                        Some("block" | "flex" | "grid" | "flow-root" | "list-item" | "table" | "table-row") => "\n",
                        Some("table-cell") => " ",
                        _ => "",
                    }
                }
                "text-decoration" | "text-decoration-line" => looks.is_struck |= words.any(|it| it == "line-through"),
                "vertical-align" => looks.is_off_the_line |= matches!(words.next(), Some("super" | "sub")),
                _ => {}
            }
        }
        looks
    }
}
