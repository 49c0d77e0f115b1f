//! The one hit ratio that every size on a page is for, so that they can be compared.

use std::fmt;

use fd_core::curve::HitTarget;

use crate::sentences::target;

#[derive(Clone, Copy, Debug)]
pub(super) struct Goal {
    pub(super) target: HitTarget,
    /// If it is false, the page chose a target that is worth its storage.
    pub(super) is_given: bool,
}

impl Goal {
    pub(super) fn given(target: HitTarget) -> Self {
        Self { target, is_given: true }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&target(self.target))
    }
}
