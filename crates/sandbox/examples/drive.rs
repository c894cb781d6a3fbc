//! A host in a process of its own, which tests can kill, or run as another user.
//!
//! `drive DATA_DIR INIT [runsc]` reads one command a line, and answers each with `ok …` or `error …`.

use std::{error::Error, io::BufRead, path::Path};

use corral_sandbox::{Base, Id, ImageSource, Init, Limits, Memory, Runtime, RuntimeKind, Settings};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [dir, init, rest @ ..] = &args[..] else { return Err("usage: drive DATA_DIR INIT [runsc]".into()) };
    corral_sandbox::enter_user_namespace(Path::new(dir))?;
    let mut settings = Settings::new(Init { program: init.into(), args: vec![], env: Default::default() });
    if !rest.is_empty() {
        settings.runtime = RuntimeKind::Runsc;
    }
    let tokio = tokio::runtime::Runtime::new()?;
    let runtime = tokio.block_on(Runtime::open(dir, settings))?;
    for line in std::io::stdin().lock().lines() {
        match tokio.block_on(run(&runtime, &line?)) {
            Ok(answer) => println!("ok {}", answer.trim_end().replace('\n', "\\n")),
            Err(error) => println!("error {}", error.to_string().replace('\n', "\\n")),
        }
    }
    Ok(())
}

async fn run(runtime: &Runtime, line: &str) -> Result<String> {
    let mut words = line.splitn(3, ' ');
    let (verb, id, rest) = (words.next(), Id::new(words.next().unwrap_or("_"))?, words.next().unwrap_or(""));
    let sandbox = runtime.sandbox(&id);
    let snapshot = || Id::new(rest.trim_end_matches("+memory"));
    let memory = Memory::from(rest.ends_with("+memory"));
    match verb.unwrap_or("") {
        "create" => {
            let base = match rest {
                "" => Base::Image(runtime.image(&ImageSource::Host, |_| {}).await?),
                _ => Base::Snapshot(snapshot()?, memory),
            };
            runtime.create(&id, base, Limits::default(), vec![]).await?;
        }
        "start" => sandbox.start().await?,
        "freeze" => sandbox.freeze().await?,
        "thaw" => sandbox.thaw().await?,
        "suspend" => sandbox.suspend().await?,
        "resume" => sandbox.resume().await?,
        "stop" => sandbox.stop().await?,
        "destroy" => sandbox.destroy().await?,
        "checkpoint" => drop(sandbox.checkpoint(&snapshot()?, memory).await?),
        "rollback" => drop(sandbox.rollback(&snapshot()?, memory).await?),
        "limit-disk" => sandbox.set_limits(Limits { disk_mb: rest.parse()?, ..Limits::default() }).await?,
        "poll-disk" => return Ok(format!("{:?}", sandbox.poll_disk().await?)),
        "usage" => return Ok(format!("{:?}", sandbox.usage().await?)),
        "state" => return Ok(sandbox.state().await?.to_string()),
        "probe" => return Ok(format!("{:?}", runtime.probe().await)),
        "capabilities" => return Ok(format!("{:?}", runtime.capabilities())),
        verb @ ("sh" | "root") => {
            let user = if verb == "root" { 0 } else { runtime.work_user() };
            let (mut stream, mut answer) = (sandbox.connect().await?, String::new());
            stream.write_all(format!("{user} {rest}").as_bytes()).await?;
            stream.shutdown().await?;
            stream.read_to_string(&mut answer).await?;
            return answer.strip_prefix("0\n").map(Into::into).ok_or_else(|| answer.into());
        }
        other => return Err(format!("no command {other:?}").into()),
    }
    Ok(String::new())
}
