//! `gpu-check`: CUDA against the CPU, with no network and no files but the binary.

mod numerics;
mod training;

use std::process::ExitCode;

use expweaver_config::{DeviceChoice, Precision};
use expweaver_model::Device;
use expweaver_proto::Fault;
use serde::Serialize;
use serde_json::json;

use crate::console::Console;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Which GPU
    #[arg(long, value_name = "INDEX", default_value_t = 0)]
    gpu: usize,
    /// Put the CPU in the GPU's place, to try the check itself on any machine
    #[arg(long, conflicts_with = "gpu")]
    rehearse: bool,
}

#[derive(Serialize)]
struct Check {
    name: String,
    measured: f64,
    at_most: f64,
}

impl Check {
    fn passed(&self) -> bool {
        self.measured <= self.at_most
    }
}

pub(crate) fn run(
    Arguments { gpu, rehearse }: Arguments,
    console: &Console,
) -> Result<ExitCode, Fault> {
    let mut checks = Vec::new();
    for precision in [Precision::F32, Precision::Bf16] {
        let device = match rehearse {
            true => Device::cpu(precision).with_plain_ops(),
            false => Device::cuda(gpu, precision).map_err(Fault::bad_input)?,
        };
        checks.extend(numerics::compare(&device, precision)?);
    }
    checks.extend(training::compare(
        if rehearse { DeviceChoice::Cpu } else { DeviceChoice::Cuda(gpu) },
        console,
    )?);

    let passed = checks.iter().all(Check::passed);
    let row = |check: &Check| {
        let verdict = if check.passed() { "ok" } else { "FAILED" };
        format!(
            "{verdict:<7}{:<58}{:.2e} (at most {:.0e})\n",
            check.name, check.measured, check.at_most
        )
    };
    let verdict = match (passed, rehearse) {
        (true, true) => "The rehearsal passed. No GPU was used.",
        (true, false) => "CUDA agrees with the CPU.",
        (false, _) => "Some checks failed.",
    };
    let text = checks.iter().map(row).collect::<String>() + verdict;
    console.result(&json!({ "passed": passed, "used_gpu": !rehearse, "checks": checks }), &text)?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
