//! Results go to standard output; progress, notes and errors to standard error.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::time::Duration;

use expweaver_proto::Fault;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

#[derive(Clone)]
pub(crate) struct Console {
    /// What is logged, in the form of `RUST_LOG`.
    pub(crate) filter: String,
    pub(crate) json: bool,
    bars: MultiProgress,
}

impl Console {
    /// A service also logs each lease, and with `--json` logs JSON.
    pub(crate) fn start(json: bool, service: bool) -> Self {
        let bars = MultiProgress::new();
        let filter = std::env::var("RUST_LOG").unwrap_or_else(|_| {
            match (service, io::stderr().is_terminal()) {
                (true, _) => "expweaver=info,step=info,lease=info".into(),
                // A terminal has the bar. A log file gets a line for each step instead.
                (false, true) => "expweaver=info".into(),
                (false, false) => "expweaver=info,step=info".into(),
            }
        });
        let above_bars = AboveBars(bars.clone());
        let log = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::new(&filter))
            .with_ansi(false)
            .log_internal_errors(false)
            .with_writer(move || above_bars.clone());
        if service && json {
            log.json().flatten_event(true).init()
        } else {
            log.event_format(PlainLines).init()
        }
        Self { filter, json, bars }
    }

    /// A line on standard error.
    pub(crate) fn note(&self, line: &str) {
        drop(AboveBars(self.bars.clone()).write_all(format!("{}\n", printable(line)).as_bytes()));
    }

    /// Prints `value` with `--json`, and `text` otherwise.
    pub(crate) fn result(&self, value: &impl Serialize, text: &str) -> Result<(), Fault> {
        let line = if self.json {
            serde_json::to_string(value).map_err(Fault::failed)?
        } else {
            printable(text)
        };
        self.bars.suspend(|| writeln!(io::stdout().lock(), "{line}")).map_err(output_fault)
    }

    /// Hidden unless standard error is a terminal, and cleared when dropped.
    pub(crate) fn bar(&self, length: u64) -> ProgressBar {
        let style = ProgressStyle::with_template("{spinner} {bar:20} {pos}/{len} {msg}")
            .expect("the template is valid");
        let bar = self
            .bars
            .add(ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear));
        bar.enable_steady_tick(Duration::from_millis(200));
        bar
    }

    pub(crate) fn fail(&self, fault: &Fault) {
        self.note(&format!("error: {fault}"));
    }
}

/// A reader that has seen enough, such as `head`, ends the command quietly.
pub(crate) fn output_fault(error: io::Error) -> Fault {
    if error.kind() == ErrorKind::BrokenPipe {
        std::process::exit(0);
    }
    Fault::Failed(format!("cannot write the result: {error}"))
}

/// Text from a model or a data file must not be able to drive the terminal.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && !matches!(character, '\n' | '\t') {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

#[derive(Clone)]
struct AboveBars(MultiProgress);

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

struct PlainLines;

impl<S, N> FormatEvent<S, N> for PlainLines
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        if *event.metadata().level() <= Level::WARN {
            write!(writer, "warning: ")?;
        }
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
