//! `corral api fs …`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use corral_protocol::fs::*;
use indicatif::HumanBytes;
use reqwest::{Body, Method};
use tokio_util::io::ReaderStream;

use crate::{
    client::Client,
    output::{Output, fields, line, table, word},
    remote,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Act as this user [default: the one that commands run as]
    #[arg(long, global = true)]
    user: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List a folder
    #[command(visible_alias = "ls")]
    List { path: Option<String> },
    /// Describe a file or folder
    Stat { path: String },
    /// Write a file's bytes to standard output
    Read { path: String },
    /// Replace a file with standard input
    Write {
        path: String,
        /// Permissions in octal, such as 755
        #[arg(long, value_parser = |text: &str| FileMode::try_from(text.to_owned()))]
        mode: Option<FileMode>,
    },
    /// Copy a file to the server, or merge a folder into one there
    Upload { local: PathBuf, remote: String },
    /// Copy a file from the server, or merge a folder there into a local one
    Download { remote: String, local: PathBuf },
    /// Unpack a local tar or tar.gz archive into a folder on the server
    UploadBatch { archive: PathBuf, folder: Option<String> },
    /// Make a folder and any missing parents
    Mkdir { path: String },
    /// Move or rename
    Move {
        from: String,
        to: String,
        /// Replace what is there
        #[arg(long)]
        overwrite: bool,
    },
    /// Delete a file, link or folder
    Delete {
        path: String,
        /// Delete a folder with all it holds
        #[arg(short, long)]
        recursive: bool,
    },
}

pub async fn run(Args { command, user }: Args, client: &Client, output: Output) -> Result<ExitCode> {
    let to = |method, route| client.request(method, &["v1", "fs", route]);
    let wrote = |path: &str, bytes| format!("Wrote {} to {}", HumanBytes(bytes), line(path));
    match command {
        Command::List { path } => {
            let entries: Vec<_> =
                client.call(to(Method::GET, "entries").query(&FsFolderQuery { path, user })).await?;
            output.print(&entries, |entries| listing(entries))
        }
        Command::Stat { path } => output
            .print(&client.call(to(Method::GET, "stat").query(&FsPathQuery { path, user })).await?, details),
        Command::Read { path } => {
            let mut response =
                client.send(to(Method::GET, "file").query(&FsPathQuery { path, user })).await?;
            while let Some(chunk) = response.chunk().await.context("the file did not arrive whole")? {
                io::stdout().write_all(&chunk)?;
            }
            io::stdout().flush()?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Write { path, mode } => {
            let request = to(Method::PUT, "file").query(&FsWriteQuery { path, mode, user });
            let written: FsWriteResponse = client.call(request.body(streamed(tokio::io::stdin()))).await?;
            output.print(&written, |written| wrote(&written.path, written.bytes_written))
        }
        Command::Upload { local, remote } => output
            .print(&remote::upload(client, &local, &remote, user).await?, |copy| {
                wrote(&copy.path, copy.bytes)
            }),
        Command::Download { remote, local } => output
            .print(&remote::download(client, &remote, &local, user).await?, |copy| {
                wrote(&copy.path, copy.bytes)
            }),
        Command::UploadBatch { archive, folder } => {
            let file = tokio::fs::File::open(&archive)
                .await
                .with_context(|| format!("cannot read {}", archive.display()))?;
            let query = FsUploadBatchQuery { path: folder, skip_outside_links: false, user };
            let unpacked: FsUploadBatchResponse =
                client.call(to(Method::POST, "upload-batch").query(&query).body(streamed(file))).await?;
            let more = if unpacked.truncated { "more than " } else { "" };
            output.print(&unpacked, |unpacked| format!("Unpacked {more}{} files", unpacked.paths.len()))
        }
        Command::Mkdir { path } => {
            let made: FsActionResponse =
                client.call(to(Method::POST, "mkdir").query(&FsPathQuery { path, user })).await?;
            output.print(&made, |made| format!("Made {}", line(&made.path)))
        }
        Command::Move { from, to: destination, overwrite } => {
            let request = FsMoveRequest { from, to: destination, overwrite: Some(overwrite), user };
            let moved: FsMoveResponse = client.call(to(Method::POST, "move").json(&request)).await?;
            output.print(&moved, |moved| format!("Moved {} to {}", line(&moved.from), line(&moved.to)))
        }
        Command::Delete { path, recursive } => {
            let request = to(Method::DELETE, "entry").query(&FsDeleteQuery { path, recursive, user });
            let deleted: FsActionResponse = client.call(request).await?;
            output.print(&deleted, |deleted| format!("Deleted {}", line(&deleted.path)))
        }
    }
}

fn streamed(content: impl tokio::io::AsyncRead + Send + 'static) -> Body {
    Body::wrap_stream(ReaderStream::with_capacity(content, 256 << 10))
}

fn listing(entries: &[FsEntry]) -> String {
    let row = |entry: &FsEntry| {
        let (size, name) = match (&entry.link_target, entry.entry_type) {
            (Some(target), _) => (String::new(), format!("{} -> {target}", entry.name)),
            (None, FsEntryType::Directory) => (String::new(), format!("{}/", entry.name)),
            (None, FsEntryType::File) => (HumanBytes(entry.size).to_string(), entry.name.clone()),
        };
        [entry.mode.into(), size, modified(entry), name]
    };
    table(["MODE", "SIZE", "MODIFIED", "NAME"], entries.iter().map(row))
}

fn details(entry: &FsEntry) -> String {
    fields([
        ("path", entry.path.clone()),
        ("type", word(&entry.entry_type)),
        ("link to", entry.link_target.clone().unwrap_or_default()),
        ("bytes", entry.size.to_string()),
        ("mode", entry.mode.into()),
        ("owner", format!("{}:{}", entry.uid, entry.gid)),
        ("modified", modified(entry)),
    ])
}

fn modified(entry: &FsEntry) -> String {
    entry.modified.map(|time| time.to_string()).unwrap_or_default()
}
