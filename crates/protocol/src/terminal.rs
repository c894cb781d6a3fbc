//! The text frames of a terminal's WebSocket. Binary frames carry its bytes, in both directions.

use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{
    id::ProcessId,
    process::{Encoding, ProcessExit, TerminalSize},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TerminalQuery {
    /// How many bytes of output the client already has. By default, none.
    #[serde(default)]
    pub offset: u64,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum ClientFrame {
    /// Keys. The encoding is `utf8` by default.
    Input {
        data: String,
        encoding: Option<Encoding>,
    },
    Resize(TerminalSize),
    /// Detach. The process runs on.
    Close,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum ServerFrame {
    /// The next binary frame starts at `offset` in the terminal's output. Sent first, and again after a
    /// gap, when `skipped` bytes were dropped before this client read them.
    Ready { process_id: ProcessId, offset: u64, skipped: u64 },
    /// Follows the last output.
    Exit(ProcessExit),
    /// A frame was refused. The connection stays open.
    Error { message: String },
}
