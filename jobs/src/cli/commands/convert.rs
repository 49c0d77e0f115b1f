//! `footprint unshard`, `t2s` and `t2c`: one file from one descriptor, or a folder from a folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use fd_core::Factor;
use fd_settings::Unused;

use crate::cli::job::{Job, JobFlags};
use crate::cli::output::{note, usage_error};
use crate::cli::settings::Origins;
use crate::cli::summary::wrote;
use crate::session::{Conversion, ConvertSpec};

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

/// `t2s` and `t2c` differ only in their axis and in the names of their variables.
macro_rules! curve_command {
    ($command:ident, $name:literal, $variables:literal, $conversion:ident) => {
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
            pub async fn run(self, origins: &Origins) -> Result<()> {
                let input =
                    either(origins, ["input", "input-folder"], self.input, self.input_folder)?;
                let output =
                    either(origins, ["output", "output-folder"], self.output, self.output_folder)?;
                let conversion = Conversion::$conversion { icp: self.icp };
                note(self.common.convert($name, conversion, &input, &output).await? + ".");
                Ok(())
            }
        }
    };
}

curve_command!(T2s, "t2s", "T2S", CurveByMib);
curve_command!(T2c, "t2c", "T2C", CurveByObjects);

#[derive(Args)]
struct Common {
    /// Also copy what is read and written to SUFFIX/input and SUFFIX/output in this folder, decrypted
    #[arg(long, env = "FD_LOCAL_DEBUG_DIR", value_name = "DIR", help_heading = "Inspection")]
    local_debug_dir: Option<PathBuf>,
    #[command(flatten)]
    job: JobFlags,
}

/// Checks a factor, and keeps it as text.
fn factor(text: &str) -> Result<String, fd_core::BadFactor> {
    text.parse::<Factor>().map(|_| text.trim().to_owned())
}

/// Of a setting and its twin for a folder, the one from the stronger origin. A folder ends in `/`.
fn either(
    origins: &Origins,
    [plain_name, folder_name]: [&'static str; 2],
    plain: Option<String>,
    folder: Option<String>,
) -> Result<String> {
    let (chosen, unused) = match (plain, folder.map(|folder| folder + "/")) {
        (None, None) => return Err(usage_error(format!("--{plain_name} is needed"))),
        (Some(only), None) | (None, Some(only)) => return Ok(only),
        (Some(_), Some(folder)) if origins.of(folder_name) > origins.of(plain_name) => {
            (folder, Unused::new(plain_name, format!("beside --{folder_name}")))
        }
        (Some(plain), Some(_)) => {
            (plain, Unused::new(folder_name, format!("beside --{plain_name}")))
        }
    };
    origins.report_unused(vec![unused])?;
    Ok(chosen)
}

impl Unshard {
    pub async fn run(self) -> Result<()> {
        let factor = &self.factor;
        let share = if self.multiply { factor.clone() } else { format!("1/{factor}") };
        let conversion = Conversion::Resize { share };
        let wrote = self.common.convert("unshard", conversion, &self.input, &self.output).await?;
        if self.multiply {
            note(format!("{wrote}, multiplied by {factor}."));
        } else {
            note(format!("{wrote}, divided by {factor} (--multiply does the opposite)."));
        }
        Ok(())
    }
}

impl Common {
    /// Returns the start of a sentence that says what it wrote.
    async fn convert(
        &self,
        name: &str,
        conversion: Conversion,
        input: &str,
        output: &str,
    ) -> Result<String> {
        let spec = ConvertSpec {
            conversion,
            input: input.parse().map_err(usage_error)?,
            output: output.parse().map_err(usage_error)?,
            output_is_folder: output.ends_with('/') || Path::new(output).is_dir(),
            local_copies: self.local_debug_dir.clone(),
        };
        let mut job = Job::start(name, &self.job).await?;
        let converted = job.run(async |session| session.convert(&spec).await).await?;
        if converted.has_negative_bytes {
            note(fd_report::units::sentence(fd_report::NEGATIVE_BYTES));
        }
        Ok(format!("{} in {}", wrote(&converted.written), job.seconds()))
    }
}
