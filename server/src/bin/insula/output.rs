//! How a command talks to its user. Unlike `println!`, nothing here panics at a closed pipe.

use std::io::{self, Write};

use anyhow::Context;

/// Writes to standard output. It is no error if the reader has seen enough.
pub fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Reports each tenth of the work on standard error.
pub fn progress(verb: &'static str) -> impl FnMut(u64, u64) {
    let mut reported = 0;
    move |done, total| {
        let percent = done * 100 / total.max(1);
        if percent / 10 > reported {
            reported = percent / 10;
            note(&format!("{verb} {done} of {total} objects ({percent}%)"));
        }
    }
}

pub fn table<const N: usize>(rows: Vec<[String; N]>) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    let widths: [_; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}   "));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
