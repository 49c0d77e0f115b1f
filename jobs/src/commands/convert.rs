//! `footprint unshard`, `t2s` and `t2c`: one file from one descriptor, or a folder from a folder.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use fd_core::Factor;
use fd_report::units::counted;
use fd_store::{DESCRIPTOR_PREFIX, Descriptors, Location, StoredFile};
use fd_udfs::{Parameter, Parameters};

use super::debug::CopySettings;
use crate::job::{Job, JobSettings};
use crate::settings::Given;
use crate::{note, wrong_call};

#[derive(Args)]
pub struct Unshard {
    /// A descriptor, or a folder of them
    #[arg(long, env = "UNSHARD_IDIR", value_name = "LOC")]
    input: String,
    /// A file for a file, or a folder; - is standard output
    #[arg(long, env = "UNSHARD_ODIR", value_name = "LOC")]
    output: String,
    /// Every number but the gaps and the duration is divided by it
    #[arg(long, env = "UNSHARD_FACTOR", value_name = "F", value_parser = factor)]
    factor: String,
    /// Multiply instead, which grows one shard or a sample to the whole
    #[arg(long, env = "UNSHARD_MULTIPLY")]
    multiply: bool,
    #[command(flatten)]
    common: Common,
}

/// The two differ only in their names.
macro_rules! curve_command {
    ($command:ident, $name:literal, $variables:literal) => {
        #[derive(Args)]
        pub struct $command {
            /// A descriptor, or a folder of them
            #[arg(long, env = concat!($variables, "_IDIR"), value_name = "LOC")]
            input: Option<String>,
            /// A file for a file, or a folder; - is standard output
            #[arg(long, env = concat!($variables, "_ODIR"), value_name = "LOC")]
            output: Option<String>,
            /// A folder of descriptors, in place of --input
            #[arg(long, env = concat!($variables, "_INPUT_PREFIX"), value_name = "LOC")]
            input_folder: Option<String>,
            /// A folder, in place of --output
            #[arg(long, env = concat!($variables, "_OUTPUT_PREFIX"), value_name = "LOC")]
            output_folder: Option<String>,
            /// Count what a peer would serve as hits
            #[arg(long, env = concat!($variables, "_ICP"))]
            icp: bool,
            #[command(flatten)]
            common: Common,
        }

        impl $command {
            pub async fn run(self, given: &Given) -> Result<()> {
                let input = either(given, "input", self.input, self.input_folder)?;
                let output = either(given, "output", self.output, self.output_folder)?;
                let parameters = Parameters::default().with("icp", Parameter::Switch(self.icp));
                let sql = include_str!(concat!("../../sql/", $name, ".sql"));
                note(self.common.convert($name, sql, parameters, &input, &output).await? + ".");
                Ok(())
            }
        }
    };
}

curve_command!(T2s, "t2s", "T2S");
curve_command!(T2c, "t2c", "T2C");

#[derive(Args)]
struct Common {
    #[command(flatten)]
    copies: CopySettings,
    #[command(flatten)]
    job: JobSettings,
}

fn factor(text: &str) -> Result<String, fd_core::BadFactor> {
    text.parse::<Factor>().map(|_| text.trim().to_owned())
}

/// Of a flag and its `-folder` twin, the one that was given more directly.
fn either(
    given: &Given,
    flag: &str,
    plain: Option<String>,
    folder: Option<String>,
) -> Result<String> {
    let folder = folder.map(|folder| folder + "/");
    let chosen = if given.source(&format!("{flag}-folder")) > given.source(flag) {
        folder
    } else {
        plain.or(folder)
    };
    chosen.map_or_else(|| wrong_call(format!("--{flag} is needed")), Ok)
}

impl Unshard {
    pub async fn run(self) -> Result<()> {
        let factor = &self.factor;
        let (share, did) = match self.multiply {
            true => (factor.clone(), format!("multiplied by {factor}")),
            false => (
                format!("1/{factor}"),
                format!("divided by {factor} (--multiply does the opposite)"),
            ),
        };
        let parameters = Parameters::default().with("share", Parameter::Text(share));
        let wrote = self
            .common
            .convert(
                "unshard",
                include_str!("../../sql/unshard.sql"),
                parameters,
                &self.input,
                &self.output,
            )
            .await?;
        note(format!("{wrote}, {did}."));
        Ok(())
    }
}

impl Common {
    async fn convert(
        &self,
        name: &str,
        sql: &str,
        parameters: Parameters,
        input: &str,
        output: &str,
    ) -> Result<String> {
        let job = Job::start(name, &self.job).await?;
        let descriptors =
            Descriptors::open(&job.host.storage, &input.parse().or_else(wrong_call)?)?;
        let one_file =
            descriptors.is_one_file && !output.ends_with('/') && !Path::new(output).is_dir();
        let parameters = parameters
            .with("input", Parameter::text(input))
            .with("output", Parameter::text(output))
            .with("one_file", Parameter::text(one_file));
        let outputs = job.run(sql, &parameters).await?.outputs;
        let read_for = |suffix: &str, file: &StoredFile| {
            descriptors.is_one_file
                || file.location.plain_name().strip_prefix(DESCRIPTOR_PREFIX) == Some(suffix)
        };
        self.copies.copy(&job.host, outputs.as_ref(), read_for)?;
        Ok(format!("{} in {}", wrote(&job.publish(outputs)?), job.seconds()))
    }
}

pub fn wrote(files: &[Location]) -> String {
    match files {
        [] => "Wrote nothing".into(),
        [Location::Standard] => "Wrote to standard output".into(),
        [file] => format!("Wrote {file}"),
        [first, ..] => format!("Wrote {} to {}", counted(files.len(), "file"), first.parent()),
    }
}
