//! Files and archives as response bodies, read no faster than the client takes them.

use std::{io, ops::Range, path::PathBuf, sync::Arc};

use axum::{
    body::Body,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use corral_files::Source;
use corral_http::ApiError;
use corral_protocol::{Problem, ProblemKind};
use futures_util::{StreamExt, stream};
use http_range::{HttpRange, HttpRangeParseError};
use tokio::{runtime::Handle, sync::mpsc};

use super::{
    as_user,
    upload::{STALL, transfer_slot},
};

const CHUNK_BYTES: usize = 512 << 10;

pub fn file(source: Source, request: &HeaderMap) -> Response {
    let (size, etag) = (source.size, format!("\"{}\"", source.version));
    let text = |name| request.get(name).and_then(|value| value.to_str().ok());
    let asked = text(header::RANGE).filter(|_| text(header::IF_RANGE).is_none_or(|known| known == etag));
    // HTTP lets a server ignore a header that is malformed, or asks for several ranges.
    let range = match asked.map(|asked| HttpRange::parse(asked, size)) {
        Some(Ok(ranges)) if ranges.len() == 1 && ranges[0].length > 0 => {
            Some(ranges[0].start..ranges[0].start + ranges[0].length)
        }
        Some(Err(HttpRangeParseError::NoOverlap)) => {
            let problem = ProblemKind::RangeNotSatisfiable.with(format!("the file has only {size} bytes"));
            return ([(header::CONTENT_RANGE, format!("bytes */{size}"))], ApiError(problem)).into_response();
        }
        _ => None,
    };
    let status = if range.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let partial = range
        .as_ref()
        .map(|part| [(header::CONTENT_RANGE, format!("bytes {}-{}/{size}", part.start, part.end - 1))]);
    let range = range.unwrap_or(0..size);
    let sized = [(header::CONTENT_LENGTH, (range.end - range.start).to_string()), (header::ETAG, etag)];
    let fixed = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        // A browser must never take a file for a page of this origin.
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::ACCEPT_RANGES, "bytes"),
    ];
    (status, partial, sized, fixed, pieces(Arc::new(source), range)).into_response()
}

fn pieces(source: Arc<Source>, range: Range<u64>) -> Body {
    let end = range.end;
    let reads = stream::iter(range.step_by(CHUNK_BYTES)).map(move |offset| {
        let (source, count) = (source.clone(), (end - offset).min(CHUNK_BYTES as u64) as usize);
        tokio::task::spawn_blocking(move || source.read_at(offset, count))
    });
    // The next piece is read while this one is sent.
    Body::from_stream(reads.buffered(2).map(|read| read?.map_err(io::Error::other)))
}

pub async fn archive(folder: PathBuf, user: Option<String>) -> Result<Response, Problem> {
    let slot = transfer_slot()?;
    let (sender, mut receiver) = mpsc::channel(2);
    let out = io::BufWriter::with_capacity(CHUNK_BYTES, Pieces { sender, runtime: Handle::current() });
    let packing = as_user(user, move || {
        let (_slot, mut out) = (slot, out);
        let packed = corral_files::pack(&folder, &mut out, |_| true);
        // What a failed archive left in the buffer is not sent.
        drop(out.into_parts());
        packed
    });
    // An early failure, such as a missing folder, still gets a status of its own.
    let Some(first) = receiver.recv().await else {
        return Err(packing
            .await
            .err()
            .unwrap_or_else(|| ProblemKind::Internal.with("the archive is empty")));
    };
    let pieces = stream::iter([first]).chain(stream::poll_fn(move |cx| receiver.poll_recv(cx))).map(Ok);
    let outcome = stream::once(async {
        packing
            .await
            .inspect_err(|problem| tracing::warn!(%problem, "an archive broke off"))
            .map(|()| Bytes::new())
    });
    Ok(([(header::CONTENT_TYPE, "application/x-tar")], Body::from_stream(pieces.chain(outcome)))
        .into_response())
}

struct Pieces {
    sender: mpsc::Sender<Bytes>,
    runtime: Handle,
}

impl io::Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.runtime.block_on(self.sender.send_timeout(Bytes::copy_from_slice(bytes), STALL));
        sent.map(|()| bytes.len()).map_err(|_| io::Error::other("the client stopped reading"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
