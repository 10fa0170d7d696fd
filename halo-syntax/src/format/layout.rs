//! Lays text out in lines: a group stays on one line if it fits, and otherwise breaks at all of
//! its own break points.

pub(super) const WIDTH: usize = 100;
const INDENT: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Op<'a> {
    Text(&'a str),
    /// Takes no width, so that a comment never changes how the code beside it is broken.
    Comment(&'a str),
    /// A comma, if the group is broken.
    TrailingComma,
    Space,
    /// Nothing, or a line end if the group is broken.
    Soft,
    /// A space, or a line end if the group is broken.
    Line,
    /// A line end, which breaks every group around it.
    Hard,
    /// As `Hard`, with an empty line.
    Blank,
    /// Indents the next line only.
    Hang,
    Indent,
    Dedent,
    Open {
        forced: bool,
    },
    Close,
}

#[derive(Default)]
pub(super) struct Layout<'a> {
    ops: Vec<Op<'a>>,
    /// Where each open group starts, and whether it holds a line end.
    groups: Vec<(usize, bool)>,
}

/// Whitespace that is owed before the next text. Of two, the larger stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owed {
    Nothing,
    Space,
    LineEnd,
    EmptyLine,
}

impl<'a> Layout<'a> {
    pub fn push(&mut self, op: Op<'a>) {
        let forces = match op {
            Op::Open { .. } => {
                self.groups.push((self.ops.len(), false));
                false
            }
            Op::Close => self.groups.pop().is_some_and(|(start, forced)| {
                self.ops[start] = Op::Open { forced };
                forced
            }),
            _ => matches!(op, Op::Hard | Op::Blank),
        };
        if let Some((_, forced)) = self.groups.last_mut() {
            *forced |= forces;
        }
        self.ops.push(op);
    }

    pub fn print(&self, width: usize) -> String {
        let mut page = Page { text: String::new(), column: 0, level: 0, hangs: false, owed: Owed::Nothing };
        let mut broken = Vec::new();
        for (index, &op) in self.ops.iter().enumerate() {
            let breaks = broken.last() == Some(&true);
            match op {
                Op::Text(text) => page.write(text),
                Op::Comment(text) => page.write_unmeasured(text),
                Op::TrailingComma if breaks => page.write(","),
                Op::Soft | Op::Line if breaks => page.owe(Owed::LineEnd),
                Op::TrailingComma | Op::Soft => {}
                Op::Space | Op::Line => page.owe(Owed::Space),
                Op::Hard => page.owe(Owed::LineEnd),
                Op::Blank => page.owe(Owed::EmptyLine),
                Op::Hang => page.hangs = true,
                Op::Indent => page.level += 1,
                Op::Dedent => page.level -= 1,
                Op::Open { forced } => broken.push(forced || !fits(&self.ops[index + 1..], page.next_column(), width)),
                Op::Close => _ = broken.pop(),
            }
        }
        if !page.text.is_empty() {
            page.text.push('\n');
        }
        page.text
    }
}

/// Whether a group, and what must follow it on its line, fits when it starts at `column`.
fn fits(ops: &[Op], mut column: usize, width: usize) -> bool {
    let (mut depth, mut inside) = (1usize, true);
    let mut space = false;
    for op in ops {
        match op {
            Op::Text(text) => {
                let length = text.chars().take(width.saturating_add(1)).take_while(|&next| next != '\n').count();
                column += length + usize::from(std::mem::take(&mut space));
                if column > width || text.contains('\n') {
                    break;
                }
            }
            Op::Hard | Op::Blank => break,
            Op::Soft | Op::Line if !inside => break,
            Op::Space | Op::Line => space = true,
            Op::Open { .. } if inside => depth += 1,
            Op::Close if inside => {
                depth -= 1;
                inside = depth > 0;
            }
            _ => {}
        }
    }
    column <= width
}

struct Page {
    text: String,
    column: usize,
    level: usize,
    hangs: bool,
    owed: Owed,
}

impl Page {
    fn owe(&mut self, whitespace: Owed) {
        self.owed = self.owed.max(whitespace);
    }

    fn next_column(&self) -> usize {
        match self.owed {
            Owed::Nothing => self.column,
            Owed::Space => self.column + 1,
            Owed::LineEnd | Owed::EmptyLine => (self.level + usize::from(self.hangs)) * INDENT,
        }
    }

    fn write_unmeasured(&mut self, text: &str) {
        let column = self.next_column();
        match std::mem::replace(&mut self.owed, Owed::Nothing) {
            _ if self.text.is_empty() => {}
            Owed::Nothing => {}
            Owed::Space => self.text.push(' '),
            line_end => {
                self.text += if line_end == Owed::EmptyLine { "\n\n" } else { "\n" };
                self.text.extend(std::iter::repeat_n(' ', column));
                self.column = column;
            }
        }
        self.hangs = false;
        self.text += text;
    }

    fn write(&mut self, text: &str) {
        let column = self.next_column();
        self.write_unmeasured(text);
        self.column = match text.rsplit_once('\n') {
            Some((_, last_line)) => last_line.chars().count(),
            None => column + text.chars().count(),
        };
    }
}
