//! Sorted partitions that hold different ranges of one key, read as one.
//!
//! A merge compares every row. Here a range is whole in one partition, so it is copied as it is, and
//! the sorts run on every core.

use std::ops::Range;

use datafusion::arrow::array::{AsArray, MutableArrayData, RecordBatch, make_array};
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::common::spawn_buffered;
use futures::{Stream, TryStreamExt, stream};

struct Partition {
    batches: SendableRecordBatchStream,
    /// What is left of its current batch.
    rows: RecordBatch,
}

/// By the first column.
pub(super) fn in_order(
    partitions: Vec<SendableRecordBatchStream>,
    batch_rows: usize,
) -> impl Stream<Item = Result<RecordBatch>> {
    let start = |batches: SendableRecordBatchStream| Partition {
        rows: RecordBatch::new_empty(batches.schema()),
        batches: spawn_buffered(batches, 1),
    };
    let partitions: Vec<_> = partitions.into_iter().map(start).collect();
    stream::try_unfold(partitions, move |mut partitions| async move {
        for partition in &mut partitions {
            while partition.rows.num_rows() == 0
                && let Some(batch) = partition.batches.try_next().await?
            {
                partition.rows = batch;
            }
        }
        partitions.retain(|partition| partition.rows.num_rows() > 0);
        if partitions.is_empty() {
            return Ok(None);
        }
        Ok(Some((take_batch(&mut partitions, batch_rows)?, partitions)))
    })
}

fn take_batch(partitions: &mut [Partition], batch_rows: usize) -> Result<RecordBatch> {
    let batches: Vec<_> = partitions.iter().map(|partition| partition.rows.clone()).collect();
    let keys =
        batches.iter().map(|batch| &batch.column(0).as_primitive::<UInt64Type>().values()[..]);
    let runs = first_runs(&keys.collect::<Vec<_>>(), batch_rows);
    let mut taken = vec![0; batches.len()];
    runs.iter().for_each(|(source, rows)| taken[*source] = rows.end);
    for (partition, taken) in partitions.iter_mut().zip(&taken) {
        partition.rows = partition.rows.slice(*taken, partition.rows.num_rows() - taken);
    }
    if let [(source, rows)] = &runs[..] {
        return Ok(batches[*source].slice(0, rows.end));
    }

    let column = |place: usize| {
        let sources: Vec<_> = batches.iter().map(|batch| batch.column(place).to_data()).collect();
        let mut joined = MutableArrayData::new(sources.iter().collect(), false, taken.iter().sum());
        for (source, rows) in &runs {
            joined.try_extend(*source, rows.start, rows.end)?;
        }
        Ok(make_array(joined.freeze()))
    };
    let columns = (0..batches[0].num_columns()).map(column).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(batches[0].schema(), columns)?)
}

/// Each with its source. It stops at the end of any source, whose next batch may have the next key.
fn first_runs(keys: &[&[u64]], mut room: usize) -> Vec<(usize, Range<usize>)> {
    let mut starts = vec![0; keys.len()];
    let mut runs = Vec::new();
    loop {
        let head = |source: usize| keys[source][starts[source]];
        let source = (0..keys.len()).min_by_key(|source| head(*source)).unwrap_or(0);
        let next =
            (0..keys.len()).filter(|other| *other != source).map(head).min().unwrap_or(u64::MAX);
        let start = starts[source];
        let length =
            keys[source][start..].iter().take(room).take_while(|key| **key <= next).count();
        starts[source] += length;
        room -= length;
        runs.push((source, start..start + length));
        if room == 0 || starts[source] == keys[source].len() {
            return runs;
        }
    }
}

#[test]
fn runs_go_in_order_until_a_source_or_the_room_ends() {
    let keys: [&[u64]; 2] = [&[4, 5, 12, 13], &[1, 2, 8, 20]];
    assert_eq!(first_runs(&keys, 99), [(1, 0..2), (0, 0..2), (1, 2..3), (0, 2..4)]);
    assert_eq!(first_runs(&keys, 3), [(1, 0..2), (0, 0..1)]);
}
