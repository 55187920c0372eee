//! Prometheus's text format. Label values are the program's own words or IP addresses, and so need
//! no escaping.

use std::fmt::Display;

use crate::server::stats::Histogram;

#[derive(Default)]
pub(super) struct Exposition(pub String);

/// A metric whose samples are being written.
pub(super) struct Family<'a> {
    text: &'a mut String,
    name: &'a str,
}

impl Exposition {
    fn family<'a>(&'a mut self, kind: &str, name: &'a str, help: &str) -> Family<'a> {
        self.0 += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        Family { text: &mut self.0, name }
    }

    pub fn counter<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family("counter", name, help)
    }

    pub fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family("gauge", name, help)
    }

    /// With buckets for the powers of two up to `largest`.
    pub fn histogram(&mut self, name: &str, help: &str, largest: u64, histogram: Histogram) {
        self.family("histogram", name, help);
        let up_to = |last: usize| histogram.buckets[..=last].iter().sum::<u64>();
        let count = up_to(histogram.buckets.len() - 1);
        let buckets = (0..=largest.ilog2() as usize).map(|n| ((1 << n).to_string(), up_to(n)));
        Family { text: &mut self.0, name: &format!("{name}_bucket") }
            .by("le", buckets.chain([("+Inf".into(), count)]));
        self.0 += &format!("{name}_sum {}\n{name}_count {count}\n", histogram.sum);
    }
}

impl Family<'_> {
    pub fn is(self, value: impl Display) {
        *self.text += &format!("{} {value}\n", self.name);
    }

    pub fn by(self, label: &str, samples: impl IntoIterator<Item = (impl Display, impl Display)>) {
        for (key, value) in samples {
            *self.text += &format!("{}{{{label}=\"{key}\"}} {value}\n", self.name);
        }
    }
}
