use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use expweaver_checkpoint::Checkpoint;
use expweaver_coordinator::RunState;
use expweaver_memory::write_export_line;
use expweaver_proto::Fault;
use serde_json::json;

use super::Saved;
use crate::console::{Console, output_fault};
use crate::source::read_bank;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    saved: Saved,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

pub(super) fn run(Arguments { saved, to }: Arguments, console: &Console) -> Result<(), Fault> {
    let saved = saved.find()?;
    let Some(path) = to else {
        return write_all(&saved, io::stdout().lock(), output_fault);
    };
    let cannot_write =
        |error: io::Error| Fault::Failed(format!("cannot write {}: {error}", path.display()));
    // A failed export must not cost the user the file that it would have replaced.
    let folder = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new()
        .make_in(folder, |draft| std::fs::File::create_new(draft))
        .map_err(cannot_write)?;
    write_all(&saved, draft.as_file(), cannot_write)?;
    draft.as_file().sync_all().map_err(cannot_write)?;
    draft.persist(&path).map_err(|failure| cannot_write(failure.error))?;
    let (entries, version) = (saved.state.bank_entries, saved.state.bank_version);
    console.result(
        &json!({ "entries": entries, "version": version }),
        &format!("Wrote {entries} entries to {}", path.display()),
    )
}

fn write_all(
    saved: &Checkpoint<RunState>,
    sink: impl Write,
    fault: impl Fn(io::Error) -> Fault,
) -> Result<(), Fault> {
    let (mut sink, mut line) = (BufWriter::new(sink), Vec::new());
    for entry in read_bank(saved)?.1 {
        line.clear();
        write_export_line(&mut line, &entry?, &saved.state.model_sha256).map_err(Fault::failed)?;
        sink.write_all(&line).map_err(&fault)?;
    }
    sink.flush().map_err(fault)
}
