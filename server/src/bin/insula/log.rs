//! The log on standard error: one line for each event, whatever text it quotes.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, Write};

use tracing::Level;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For people.
    Text,
    /// One object a line, with `timestamp`, `level`, `message`, `target` and the event's fields.
    Json,
}

/// Below these, libraries would log headers, and so tokens.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Severity {
    Error,
    Warn,
    Info,
}

#[derive(Clone, Copy, clap::Args)]
#[group(skip)]
pub struct Options {
    /// How the log on standard error is written.
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// The least severe events that are logged.
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Severity,
}

impl Options {
    pub const WARNINGS: Self = Self { log_format: Format::Text, log_level: Severity::Warn };

    pub fn install(self) {
        let level = match self.log_level {
            Severity::Error => Level::ERROR,
            Severity::Warn => Level::WARN,
            Severity::Info => Level::INFO,
        };
        let logger = tracing_subscriber::fmt().with_writer(|| OneLine(io::stderr()));
        // Reporting that the log is on a full disk, or a closed pipe, would panic.
        let logger = logger.with_max_level(level).log_internal_errors(false);
        match self.log_format {
            Format::Text => logger.init(),
            Format::Json => logger.json().flatten_event(true).init(),
        }
        std::panic::set_hook(Box::new(|panic| {
            let trace =
                Some(Backtrace::capture()).filter(|it| it.status() == BacktraceStatus::Captured);
            tracing::error!(backtrace = trace.map(|it| it.to_string()), "{panic}");
        }));
    }

    /// Runs a command with this log. In JSON, the error that ends it is a line like any other.
    pub async fn around(self, run: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
        self.install();
        match run.await {
            Err(error) if self.log_format == Format::Json => {
                tracing::error!("{}", crate::failure::explain(&error));
                std::process::exit(1)
            }
            outcome => outcome,
        }
    }
}

/// Spells out what would end a line, command a terminal or reorder text, in a way that JSON reads.
pub fn harmless(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control()
            || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            out += &format!("\\u{:04x}", u32::from(letter));
        } else {
            out.push(letter);
        }
    }
    out
}

/// The logger writes each event whole, with a newline at its end.
struct OneLine<W>(W);

impl<W: Write> Write for OneLine<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event.strip_suffix(b"\n").unwrap_or(event));
        self.0.write_all((harmless(&text) + "\n").as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_forges_no_line_and_commands_no_terminal() {
        let mut log = OneLine(Vec::new());
        log.write_all("WARN é\nINFO forged\r\u{1b}[2J\u{9b}\u{202e}\n".as_bytes()).unwrap();
        let line = r"WARN é\u000aINFO forged\u000d\u001b[2J\u009b\u202e";
        assert_eq!(String::from_utf8(log.0).unwrap(), format!("{line}\n"));
    }
}
