//! Writes out a string that has placeholders or blocks.

use halo_check::ir::{Expr, Segment};

use super::{Scope, cost, mismatch};
use crate::document;
use crate::failure::Failure;
use crate::value::Value;

/// Gives the text for a placeholder's value, which is not `null`. It is also told where that text will start.
type Filler<'f> = &'f mut dyn FnMut(&Scope, &Expr, &Value, usize) -> Result<String, Failure>;

impl Scope<'_> {
    /// Writes a document as its text, and any other value as [`Value::to_text`] does.
    pub fn render_plainly(&self, segments: &[Segment]) -> Result<String, Failure> {
        self.render(segments, &mut |_, _, value, _| Ok(document::as_whole_texts(value)?.to_text()))
    }

    pub fn render(&self, segments: &[Segment], fill: Filler) -> Result<String, Failure> {
        let mut text = String::new();
        self.write(segments, fill, &mut text)?;
        Ok(text)
    }

    fn write(&self, segments: &[Segment], fill: Filler, text: &mut String) -> Result<(), Failure> {
        self.spend(|| cost::STEP)?;
        for segment in segments {
            let before = text.len();
            match segment {
                Segment::Text(part) => text.push_str(part),
                Segment::Placeholder(expr) => match self.value(expr)? {
                    Value::Null => {}
                    value => text.push_str(&fill(self, expr, &value, before).map_err(|failure| failure.at(expr.span))?),
                },
                Segment::If(arms) => self.write_first_match(arms, fill, text)?,
                Segment::For(list, body) => self.write_each(list, body, fill, text)?,
                Segment::DropLineEnd => text.truncate(text.strip_suffix('\n').map_or(before, str::len)),
            }
            cost::reserve(text.len())?;
            self.spend(|| text.len().saturating_sub(before) as u64 / 2)?;
        }
        Ok(())
    }

    fn write_first_match(
        &self,
        arms: &[(Option<Expr>, Vec<Segment>)],
        fill: Filler,
        text: &mut String,
    ) -> Result<(), Failure> {
        for (condition, body) in arms {
            if condition.as_ref().map_or(Ok(true), |condition| self.truth(condition))? {
                return self.write(body, fill, text);
            }
        }
        Ok(())
    }

    /// A list that is `null` writes nothing, as a placeholder does.
    fn write_each(&self, list: &Expr, body: &[Segment], fill: Filler, text: &mut String) -> Result<(), Failure> {
        let items = match self.value(list)? {
            Value::Null => return Ok(()),
            Value::Array(items) => items,
            other => return Err(mismatch("`#for` goes through a list", &other).at(list.span)),
        };
        self.repeating(|work| {
            items.iter().enumerate().try_for_each(|(index, item)| {
                self.with_variable((&index.into(), None), work, |scope| {
                    scope.with_variable((item, Some((list, index))), work, |scope| scope.write(body, fill, text))
                })
            })
        })
    }
}
