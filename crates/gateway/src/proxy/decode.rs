//! Decompresses an answer as it streams, so that it can be scrubbed.

use std::{
    io::{self, Write},
    mem,
};

use bytes::{Buf, Bytes};
use corral_protocol::{Problem, ProblemKind};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use hyper::{HeaderMap, header};

use super::headers::items;

/// Input is fed in steps until this much has come out. A step can grow a thousandfold.
const OUTPUT: usize = 64 << 10;
const STEP: usize = 1024;

pub enum Decoder {
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Deflate(Box<ZlibDecoder<Vec<u8>>>),
}

impl Decoder {
    /// `None` for an answer that is not compressed. One that cannot be read cannot be let in.
    pub fn of(headers: &HeaderMap) -> Result<Option<Self>, Problem> {
        let codings =
            items(headers, header::CONTENT_ENCODING).chain(items(headers, header::TRANSFER_ENCODING));
        let codings = codings.map(str::to_ascii_lowercase).filter(|it| it != "identity" && it != "chunked");
        match &codings.collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [coding] if coding == "gzip" || coding == "x-gzip" => {
                Ok(Some(Self::Gzip(MultiGzDecoder::new(Vec::new()).into())))
            }
            [coding] if coding == "deflate" => Ok(Some(Self::Deflate(ZlibDecoder::new(Vec::new()).into()))),
            _ => Err(ProblemKind::UpstreamFailed.with(
                "the answer has an encoding that was not asked for, and cannot be checked for secrets",
            )),
        }
    }

    /// Decodes the start of `input`, and takes it off.
    pub fn decode(&mut self, input: &mut Bytes) -> io::Result<Bytes> {
        while !input.is_empty() && self.output().len() < OUTPUT {
            let step = input.len().min(STEP);
            self.writer().write_all(&input[..step])?;
            self.writer().flush()?;
            input.advance(step);
        }
        Ok(mem::take(self.output()).into())
    }

    /// Fails if a gzip stream was cut short or its checksum is wrong.
    pub fn finish(&mut self) -> io::Result<()> {
        match self {
            Self::Gzip(decoder) if decoder.header().is_some() => decoder.try_finish(),
            _ => Ok(()),
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Gzip(decoder) => decoder,
            Self::Deflate(decoder) => decoder,
        }
    }

    fn output(&mut self) -> &mut Vec<u8> {
        match self {
            Self::Gzip(decoder) => decoder.get_mut(),
            Self::Deflate(decoder) => decoder.get_mut(),
        }
    }
}
