//! Copying files and folders to and from a server: streamed, with progress, whole or not at all.

use std::{
    io::{self, BufWriter},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use corral_files::{FileError, OutsideLinks};
use corral_protocol::fs::{
    FileMode, FsEntry, FsEntryType, FsPathQuery, FsUploadBatchQuery, FsUploadBatchResponse, FsWriteQuery,
    FsWriteResponse,
};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{Body, Method, RequestBuilder, header};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::oneshot, task::spawn_blocking};
use tokio_util::{
    bytes::Bytes,
    io::{ReaderStream, StreamReader, SyncIoBridge},
};

use crate::{client::Client, output};

const CHUNK_BYTES: usize = 256 << 10;

/// Where a copy went, and how many bytes travelled.
#[derive(Serialize)]
pub struct Copied {
    pub path: String,
    pub bytes: u64,
}

/// Copies a file, into `to` if that is a folder; or merges what a folder holds into the folder `to`.
pub async fn upload(client: &Client, from: &Path, to: &str, user: Option<String>) -> Result<Copied> {
    let unreadable = || format!("cannot read {}", from.display());
    let file = tokio::fs::File::open(from).await.with_context(unreadable)?;
    let metadata = file.metadata().await.with_context(unreadable)?;
    if metadata.is_dir() {
        return upload_folder(client, from, to, user, |_| true).await;
    }
    let is_folder = |entry: FsEntry| entry.entry_type == FsEntryType::Directory;
    let path = match to.ends_with('/') || stat(client, to, &user).await.is_ok_and(is_folder) {
        true => Path::new(to).join(from.file_name().unwrap_or_default()).to_string_lossy().into_owned(),
        false => to.to_owned(),
    };
    let query = FsWriteQuery { path, mode: metadata.is_file().then(|| FileMode::of(metadata.mode())), user };
    let bar = progress(metadata.is_file().then_some(metadata.len()));
    let body = Body::wrap_stream(counted(ReaderStream::with_capacity(file, CHUNK_BYTES), &bar));
    let request = client.request(Method::PUT, &["v1", "fs", "file"]).query(&query).body(body);
    let written: FsWriteResponse = client.call(request).await?;
    Ok(Copied { path: written.path, bytes: written.bytes_written })
}

/// Merges what `from` holds into the folder `to`, leaving out each relative name for which `keep` is false.
pub async fn upload_folder(
    client: &Client,
    from: &Path,
    to: &str,
    user: Option<String>,
    keep: impl FnMut(&Path) -> bool + Send + 'static,
) -> Result<Copied> {
    let query = FsUploadBatchQuery { path: Some(to.into()), skip_outside_links: true, user };
    let request = client.post(&["v1", "fs", "upload-batch"]).query(&query);
    let (unpacked, bytes) = send_folder(client, request, from, keep).await?;
    mention_skipped(&unpacked);
    Ok(Copied { path: to.into(), bytes })
}

/// Sends `request` with the part of `from` that `keep` accepts, as a tar archive. Also gives its size.
pub async fn send_folder<T: DeserializeOwned>(
    client: &Client,
    request: RequestBuilder,
    from: &Path,
    keep: impl FnMut(&Path) -> bool + Send + 'static,
) -> Result<(T, u64)> {
    let ((writer, reader), (whole, is_whole)) = (tokio::io::duplex(CHUNK_BYTES), oneshot::channel());
    let (folder, out) = (from.to_owned(), BufWriter::with_capacity(CHUNK_BYTES, SyncIoBridge::new(writer)));
    let packing = async {
        match spawn_blocking(move || corral_files::pack(&folder, out, keep)).await? {
            Ok(()) => drop(whole.send(())),
            // The request has ended, and says why itself.
            Err(FileError::Io { cause, .. }) if cause.kind() == io::ErrorKind::BrokenPipe => {}
            Err(error) => return Err(error.into()),
        }
        anyhow::Ok(())
    };
    // The body ends well only if the archive is whole, so the server never unpacks a part.
    let end = stream::once(async { is_whole.await.map(|()| Bytes::new()).map_err(io::Error::other) });
    let bar = progress(None);
    let body = Body::wrap_stream(counted(ReaderStream::with_capacity(reader, CHUNK_BYTES).chain(end), &bar));
    let request = request.header(header::CONTENT_TYPE, "application/x-tar").body(body);
    let ((), answer) = tokio::try_join!(biased; packing, client.call(request))?;
    bar.finish_and_clear();
    Ok((answer, bar.position()))
}

/// Copies a file, into `to` if that is a folder; or merges what a folder holds into the folder `to`.
///
/// The server is not trusted: nothing that it sends is written outside `to`.
pub async fn download(client: &Client, from: &str, to: &Path, user: Option<String>) -> Result<Copied> {
    let entry = stat(client, from, &user).await?;
    let is_folder = entry.entry_type == FsEntryType::Directory;
    let request = client.get(&["v1", "fs", if is_folder { "archive" } else { "file" }]);
    let response = client.send(request.query(&FsPathQuery { path: from.into(), user })).await?;
    let bar = progress(response.content_length());
    let chunks = response.bytes_stream().map_err(|error| io::Error::other(error.without_url()));
    let content = SyncIoBridge::new(StreamReader::new(Box::pin(counted(chunks, &bar))));

    let (mut to, name) = (to.to_owned(), Path::new(from).file_name().map(PathBuf::from).unwrap_or_default());
    let saving = spawn_blocking(move || {
        if is_folder {
            return corral_files::unpack(&to, content, OutsideLinks::Skip).map(|unpacked| (to, unpacked));
        }
        if to.as_os_str().as_encoded_bytes().ends_with(b"/") || to.is_dir() {
            to.push(name);
        }
        // The server may say that a file is a program, but not that others may write to it.
        let mode = FileMode::of(entry.mode.bits() & 0o755);
        corral_files::write(&to, content, Some(mode)).map(|_| (to, FsUploadBatchResponse::default()))
    });
    let (path, unpacked) = saving.await??;
    bar.finish_and_clear();
    mention_skipped(&unpacked);
    Ok(Copied { path: path.to_string_lossy().into_owned(), bytes: bar.position() })
}

async fn stat(client: &Client, path: &str, user: &Option<String>) -> Result<FsEntry> {
    client
        .call(client.get(&["v1", "fs", "stat"]).query(&FsPathQuery { path: path.into(), user: user.clone() }))
        .await
}

fn mention_skipped(unpacked: &FsUploadBatchResponse) {
    for link in &unpacked.skipped {
        output::note(&format!(
            "Left out {}: it is a link that points outside the folder.",
            output::line(link)
        ));
    }
}

/// On standard error, and only if that is a terminal.
fn progress(size: Option<u64>) -> ProgressBar {
    let (bar, template) = match size {
        Some(size) => (ProgressBar::new(size), "{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}"),
        None => (ProgressBar::no_length(), "{spinner} {bytes} {bytes_per_sec}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

fn counted<S: Stream<Item = io::Result<Bytes>>>(
    chunks: S,
    bar: &ProgressBar,
) -> impl Stream<Item = S::Item> + use<S> {
    let bar = bar.clone();
    chunks.inspect_ok(move |chunk| bar.inc(chunk.len() as u64))
}
