//! Standard input, whose start can be looked at before it is read.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Default)]
pub(crate) struct StandardInput {
    /// What has been looked at, and not yet read.
    start: Arc<Mutex<Vec<u8>>>,
}

impl StandardInput {
    pub(crate) fn read(&self) -> impl Read + Send + use<> {
        Cursor::new(std::mem::take(&mut *self.start())).chain(io::stdin())
    }

    /// All that this reader gives stays in memory until it is read.
    pub(crate) fn look(&self) -> impl Read + Send + use<> {
        Look { input: self.clone(), at: 0 }
    }

    fn start(&self) -> MutexGuard<'_, Vec<u8>> {
        self.start.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Look {
    input: StandardInput,
    at: usize,
}

impl Read for Look {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut start = self.input.start();
        let mut amount = start.get(self.at..).unwrap_or_default().read(buffer)?;
        if amount == 0 {
            amount = io::stdin().read(buffer)?;
            start.extend_from_slice(&buffer[..amount]);
        }
        self.at += amount;
        Ok(amount)
    }
}
