//! Who reaches whom: senders down, receivers across, by their numbers in the table of members.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::view::{Member, Path, RoomDetails};
use crate::cli::server::grid::{self, known};

/// A wider matrix is cut into blocks of columns.
const SCREEN: usize = 80;
/// For a name beside or above the matrix.
const NAME_WIDTH: usize = 10;
/// A number, a space and such a name.
const LABEL_WIDTH: usize = 4 + NAME_WIDTH;
const MARKS_ACROSS: usize = 60;
const WORST_PATHS: usize = 10;

const DIRECT: char = 'D';
const RELAYED: char = 'r';
const REASONS: [(char, &str); 9] = [
    ('p', "probing"),
    ('u', "unreachable"),
    ('f', "full_size_blocked"),
    ('x', "lost"),
    ('l', "lossy"),
    ('s', "slower"),
    ('o', "relay_only"),
    ('e', "peer_relay_only"),
    ('b', "browser_and_native"),
];

pub struct Matrix<'a> {
    members: &'a [Member],
    /// By sender, then by receiver.
    cells: Vec<Vec<Cell<'a>>>,
}

struct Cell<'a> {
    mark: char,
    /// What the sender says, if it has answered.
    path: Option<&'a Path>,
}

impl<'a> Matrix<'a> {
    pub fn new(room: &'a RoomDetails) -> Matrix<'a> {
        let members = &room.members[..];
        let is_guest =
            |member: &Member| room.layout == "star" && room.host.as_ref() != Some(&member.name);
        let row = |from: &'a Member| {
            let said: HashMap<_, _> = from.paths.iter().flatten().map(|p| (&p.to, p)).collect();
            let cell = |to: &Member| {
                let path = said.get(&to.name).copied();
                let mark = match path.map(|path| path.reason.as_deref()) {
                    _ if from.name == to.name || is_guest(from) && is_guest(to) => '-',
                    Some(Some(reason)) => {
                        REASONS.iter().find(|known| known.1 == reason).map_or(RELAYED, |it| it.0)
                    }
                    None if from.relay_to.contains(&to.name) => RELAYED,
                    Some(None) | None => DIRECT,
                };
                Cell { mark, path }
            };
            members.iter().map(cell).collect()
        };
        Matrix { members, cells: members.iter().map(row).collect() }
    }

    /// Every path with its round-trip time and loss.
    pub fn figures(&self) -> String {
        let widest = self.cells.iter().flatten().map(|cell| cell.text().len()).max();
        let across = grid::fitting(widest.unwrap_or(0).max(LABEL_WIDTH), SCREEN - LABEL_WIDTH);
        self.blocks(
            across,
            |columns| columns.map(|to| self.label(to)).collect(),
            |cells| cells.iter().map(Cell::text).collect(),
        )
    }

    /// Every path as one letter.
    pub fn marks(&self) -> String {
        let ruler = |columns: Range<usize>| {
            let numbers: String = columns.step_by(5).map(|to| format!("{:<5}", to + 1)).collect();
            vec![numbers.trim_end().into()]
        };
        self.blocks(MARKS_ACROSS, ruler, |cells| vec![cells.iter().map(|cell| cell.mark).collect()])
    }

    fn blocks(
        &self,
        across: usize,
        heading: impl Fn(Range<usize>) -> Vec<String>,
        row: impl Fn(&[Cell<'_>]) -> Vec<String>,
    ) -> String {
        let blocks = (0..self.members.len()).step_by(across).map(|first| {
            let columns = first..self.members.len().min(first + across);
            let heading = [vec!["FROM \\ TO".into()], heading(columns.clone())].concat();
            let rows = self.cells.iter().enumerate().map(|(from, cells)| {
                [vec![self.label(from)], row(&cells[columns.clone()])].concat()
            });
            grid::lines([heading].into_iter().chain(rows))
        });
        blocks.collect::<Vec<_>>().join("\n")
    }

    /// Explains the letters that occur.
    pub fn legend(&self) -> String {
        let used: BTreeSet<_> = self.cells.iter().flatten().map(|cell| cell.mark).collect();
        let reasons = REASONS.map(|(mark, reason)| (mark, format!("relayed: {reason}")));
        let meanings = [(DIRECT, "direct".into()), (RELAYED, "relayed".into())];
        let meanings = meanings.into_iter().chain(reasons).filter(|(mark, _)| used.contains(mark));
        grid::lines(meanings.map(|(mark, meaning)| [mark.to_string(), meaning]))
    }

    /// The paths that lose most, and among equals the slowest.
    pub fn worst(&self) -> String {
        let mut paths = Vec::new();
        for (from, cells) in self.cells.iter().enumerate() {
            paths.extend(cells.iter().enumerate().filter_map(|(to, c)| Some((c.path?, from, to))));
        }
        paths.sort_by_key(|(path, ..)| Reverse((path.loss_percent.unwrap_or(0), path.rtt_us)));
        let rows = paths
            .into_iter()
            .take(WORST_PATHS)
            .map(|(_, from, to)| [self.label(from), self.label(to), self.cells[from][to].text()]);
        let heading = ["FROM", "TO", "WORST PATHS (--full gives all)"].map(String::from);
        grid::lines([heading].into_iter().chain(rows))
    }

    fn label(&self, index: usize) -> String {
        format!("{} {}", index + 1, grid::clip(&self.members[index].name, NAME_WIDTH))
    }
}

impl Cell<'_> {
    fn text(&self) -> String {
        let Some(path) = self.path else { return self.mark.into() };
        let decimals = usize::from(path.rtt_us < 10_000);
        let (rtt_ms, loss) = (f64::from(path.rtt_us) / 1000.0, known(path.loss_percent, "%"));
        format!("{} {rtt_ms:.decimals$}ms {loss}", self.mark)
    }
}
