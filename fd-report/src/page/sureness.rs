//! How far the headline can be trusted, in a sentence or two.

use fd_core::sizing::Basis;
use fd_run::LRU;

use super::section::Fact;
use crate::cautions::doubts;
use crate::subject::Subject;

pub(super) fn how_sure(
    subject: &Subject,
    basis: Basis,
    spec: &str,
    is_still_filling: bool,
) -> Fact {
    let (value, why) = match basis {
        Basis::Simulated | Basis::Exact => {
            ("Exact for these logs", "Every request was replayed at this size.")
        }
        Basis::Interpolated => {
            ("Close to exact", "It lies between two sizes at which every request was replayed.")
        }
        Basis::LowerBound => ("At least this good", "Many objects are larger than this cache."),
        Basis::Rough => ("Rough", "No size near this one was simulated."),
        Basis::Ranges => ("An estimate", "The logs do not give the whole size of some objects."),
        Basis::Partial => ("Partial", "Some logs could not be read."),
        Basis::Sampled => ("An estimate", "It is from a sample of the objects."),
        Basis::Estimated => ("An estimate", "No requests were replayed in this form."),
    };
    let model = if spec == LRU {
        "It assumes an ideal LRU cache, which real servers can miss by several points.".into()
    } else {
        format!("It assumes that your cache acts as the model {spec} does.")
    };
    let filling = if is_still_filling {
        " The logs are too short to fill it in time, so a real one would do better."
    } else {
        ""
    };
    if subject.manifest.as_ref().is_some_and(|run| !doubts(run).is_empty()) {
        return Fact::new(
            "How sure",
            "Read the notes below",
            format!("The logs raise a doubt. {why} {model}{filling}"),
        );
    }
    Fact::new("How sure", value, format!("{why} {model}{filling}"))
}
