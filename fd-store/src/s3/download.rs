//! A download that runs ahead of its reader, and resumes where it broke.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt, TryStreamExt};
use object_store::{GetOptions, ObjectStore};

use super::retry::RUNTIME;
use super::{Object, unquoted};
use crate::Cause;

const CHUNKS_AHEAD: usize = 64;

pub(crate) struct Download {
    chunks: mpsc::Receiver<Result<Bytes, Cause>>,
    chunk: Bytes,
    bytes_to_come: u64,
    task: tokio::task::JoinHandle<()>,
}

impl Download {
    pub(super) fn start(object: Object, version: String, range: Range<u64>) -> Self {
        let (mut send, chunks) = mpsc::channel(CHUNKS_AHEAD);
        let bytes_to_come = range.end - range.start;
        let task = RUNTIME.spawn(async move {
            if let Err(cause) = fetch(&object, &version, range, &mut send).await {
                // If the reader is gone, so is the need to tell it.
                _ = send.send(Err(cause)).await;
            }
        });
        Self { chunks, chunk: Bytes::new(), bytes_to_come, task }
    }
}

async fn fetch(
    object: &Object,
    version: &str,
    mut left: Range<u64>,
    send: &mut mpsc::Sender<Result<Bytes, Cause>>,
) -> Result<(), Cause> {
    while !left.is_empty() {
        // A try lasts until the first chunk, so each round of this loop makes progress.
        let request = || async {
            let options = GetOptions { range: Some(left.clone().into()), ..Default::default() };
            let answer = object.client.get_opts(&object.path, options).await?;
            let found = unquoted(answer.meta.e_tag.clone());
            let mut body = answer.into_stream();
            Ok((found, body.try_next().await?, body))
        };
        let (found, first, mut body) = object.patience.retry(request).await?;
        let mut next = Some(first.filter(|_| found == version).ok_or(Cause::Changed)?);
        while let Some(chunk) = next {
            left.start += chunk.len() as u64;
            send.send(Ok(chunk)).await.map_err(Cause::other)?;
            next = tokio::time::timeout(object.patience.stall, body.next())
                .await
                .ok()
                .flatten()
                .and_then(Result::ok);
        }
    }
    Ok(())
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty() && self.bytes_to_come > 0 {
            let next = futures::executor::block_on(self.chunks.next());
            self.chunk = next
                .unwrap_or_else(|| Err(Cause::other("the download stopped")))
                .map_err(io::Error::other)?;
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
