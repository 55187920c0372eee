//! Text in columns. Every cell is made harmless here.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::cli::escape;

const GAP: &str = "  ";

/// One line for each row. The last column may be as wide as it likes, so whole names go there.
pub fn lines(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> String {
    let rows: Vec<Vec<_>> = rows
        .into_iter()
        .map(|row| row.into_iter().map(|cell| escape::text(&cell)).collect())
        .collect();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest =
        |column| rows.iter().filter_map(|row| row.get(column)).map(|c: &String| c.width()).max();
    let widths: Vec<_> = (0..columns).filter_map(widest).collect();
    let mut text = String::new();
    for row in &rows {
        for (column, cell) in row.iter().enumerate() {
            text += cell;
            if column + 1 < row.len() {
                text += &(" ".repeat(widths[column] - cell.width()) + GAP);
            }
        }
        text.push('\n');
    }
    text
}

/// How many columns of this width fit in that much room; at least one.
pub fn fitting(width: usize, room: usize) -> usize {
    (room / (width + GAP.len())).max(1)
}

/// The start of a name, no wider than this.
pub fn clip(name: &str, width: usize) -> String {
    let name = escape::text(name);
    if name.width() <= width {
        return name;
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    name.chars().take_while(fits).chain(['…']).collect()
}

/// A figure with its unit, or a question mark.
pub fn known(figure: Option<impl std::fmt::Display>, unit: &str) -> String {
    figure.map_or("?".into(), |figure| format!("{figure}{unit}"))
}
