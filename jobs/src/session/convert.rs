//! One file from one descriptor, or a folder from a folder: `unshard`, `t2s` and `t2c`.

use std::path::PathBuf;
use std::sync::Arc;

use fd_run::Descriptors;
use fd_run::names::FileKind;
use fd_store::{Cause, Location, Outputs};
use fd_udfs::{Parameter, Parameters};

use super::error::SessionError;
use super::runner::Session;

#[derive(Clone, Debug)]
pub struct ConvertSpec {
    pub conversion: Conversion,
    /// A descriptor, or a folder of them.
    pub input: Location,
    pub output: Location,
    /// Whether the output is a folder even if the input is one file.
    pub output_is_folder: bool,
    /// A folder for decrypted copies of what is read and written.
    pub local_copies: Option<PathBuf>,
}

/// With `icp`, a curve counts what a peer would serve as hits.
#[derive(Clone, Debug)]
pub enum Conversion {
    /// Multiplies all but the times by a share such as `3` or `1/4`. It is text so that it stays exact.
    Resize {
        share: String,
    },
    CurveByMib {
        icp: bool,
    },
    CurveByObjects {
        icp: bool,
    },
}

#[derive(Debug)]
pub struct Converted {
    pub written: Vec<Location>,
    /// Whether some curve has a byte hit ratio below 0.
    pub has_negative_bytes: bool,
}

impl Session {
    pub async fn convert(&self, spec: &ConvertSpec) -> Result<Converted, SessionError> {
        let descriptors = Arc::new(Descriptors::open(&self.host.storage, &spec.input)?);
        let one_file = descriptors.is_one_file && !spec.output_is_folder;
        let common = Parameters::default()
            .with("descriptors", Parameter::Typed(descriptors.clone()))
            .with("output", Parameter::Text(spec.output.clone().into()))
            .with("one_file", Parameter::text(one_file));
        let (sql, kind, parameters) = match &spec.conversion {
            Conversion::Resize { share } => (
                include_str!("../../sql/unshard.sql"),
                FileKind::Stdtime,
                common.with("share", Parameter::text(share)),
            ),
            Conversion::CurveByMib { icp } => (
                include_str!("../../sql/t2s.sql"),
                FileKind::Stdspace,
                common.with("icp", Parameter::Switch(*icp)),
            ),
            Conversion::CurveByObjects { icp } => (
                include_str!("../../sql/t2c.sql"),
                FileKind::Stdcount,
                common.with("icp", Parameter::Switch(*icp)),
            ),
        };
        let outputs = self.run_job(sql, &parameters).await?.outputs;
        if let Some((folder, outputs)) = spec.local_copies.as_ref().zip(outputs.as_ref()) {
            self.copy_locally(folder, outputs, |output| {
                let all = descriptors.by_class.values();
                let used = all.filter(|input| one_file || kind.file_name(&input.class) == output);
                used.map(|input| input.file.clone()).collect()
            })?;
        }
        let mut has_negative_bytes = false;
        for (target, staged) in outputs.iter().flat_map(Outputs::staged) {
            // No other number in these files can have a sign.
            let content = std::fs::read(staged).map_err(|error| Cause::from(error).at(target))?;
            has_negative_bytes |= content.contains(&b'-');
        }
        Ok(Converted { written: self.publish(outputs)?, has_negative_bytes })
    }
}
