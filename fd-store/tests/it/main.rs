//! Tests of the public interface, on temporary folders and a mock S3 server.

mod commit_disk;
mod commit_s3;
mod mock;
mod outputs;
mod reading;
