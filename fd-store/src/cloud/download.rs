//! A download that runs ahead of its reader, and resumes where it broke.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt, TryStreamExt};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::object::{Object, version};
use super::runtime::RUNTIME;
use crate::error::Cause;

const MAX_CHUNKS_AHEAD: usize = 64;

pub(crate) struct Download {
    chunks: mpsc::Receiver<Result<Bytes, Cause>>,
    /// The unread part of the chunk that was received last.
    chunk: Bytes,
    bytes_to_come: u64,
    task: JoinHandle<()>,
}

impl Download {
    /// Reading fails if the object's version is not the listed one.
    pub(crate) fn start(object: Object, listed_version: String, range: Range<u64>) -> Self {
        let (mut sender, chunks) = mpsc::channel(MAX_CHUNKS_AHEAD);
        let bytes_to_come = range.end.saturating_sub(range.start);
        let task = RUNTIME.spawn(async move {
            if let Err(cause) = fetch(&object, &listed_version, range, &mut sender).await {
                // If the reader is gone, so is the need to tell it.
                _ = sender.send(Err(cause)).await;
            }
        });
        Self { chunks, chunk: Bytes::new(), bytes_to_come, task }
    }
}

async fn fetch(
    object: &Object,
    listed_version: &str,
    mut remaining: Range<u64>,
    sender: &mut mpsc::Sender<Result<Bytes, Cause>>,
) -> Result<(), Cause> {
    while !remaining.is_empty() {
        // A try lasts until the first chunk, so each round of this loop makes progress.
        let request = || async {
            let reply = object.get(remaining.clone()).await?;
            let found_version = version(reply.meta.e_tag.as_deref());
            let mut body = reply.into_stream();
            let first_chunk = body.try_next().await?;
            Ok((found_version, first_chunk, body))
        };
        let (found_version, first_chunk, mut body) = object.read(request).await?;
        check_version(&found_version, listed_version)?;
        let mut chunk = first_chunk.ok_or_else(|| Cause::other("the store sent an empty reply"))?;
        loop {
            remaining.start += chunk.len() as u64;
            sender.send(Ok(chunk)).await.map_err(Cause::other)?;
            // After a stall or a cut, the next round asks for what remains.
            let Ok(Some(Ok(next))) = timeout(object.retry.stall_timeout, body.next()).await else {
                break;
            };
            chunk = next;
        }
    }
    Ok(())
}

fn check_version(found: &str, listed: &str) -> Result<(), Cause> {
    if found == listed {
        return Ok(());
    }
    if found.is_empty() || listed.is_empty() {
        return Err(Cause::other("the store sent no ETag, so a change could go unnoticed"));
    }
    Err(Cause::Changed)
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty() && self.bytes_to_come > 0 {
            let next = futures::executor::block_on(self.chunks.next());
            let next = next.unwrap_or_else(|| Err(Cause::other("the download stopped")));
            self.chunk = next.map_err(io::Error::other)?;
            self.bytes_to_come = self.bytes_to_come.saturating_sub(self.chunk.len() as u64);
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.advance(amount);
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.task.abort();
    }
}
