//! Keeping strangers' texts from steering a terminal.

use std::fmt::Write;

/// Whether a character can move the cursor, break a line or change the direction of writing.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of text, with such characters spelled out.
pub fn text(line: &str) -> String {
    escape(line, |out, c| out.extend(c.escape_default()))
}

/// The same for a line that need not keep to columns.
pub fn text_with_tabs(line: &str) -> String {
    line.split('\t').map(text).collect::<Vec<_>>().join("\t")
}

/// Compact JSON with the same meaning. Such characters can stand only inside its strings.
pub fn json(line: &str) -> String {
    escape(line, |out, c| write!(out, "\\u{:04x}", c as u32).expect("a string takes anything"))
}

fn escape(line: &str, spell: impl Fn(&mut String, char)) -> String {
    let mut out = String::with_capacity(line.len() + 1);
    line.chars().for_each(|c| if steers(c) { spell(&mut out, c) } else { out.push(c) });
    out
}
