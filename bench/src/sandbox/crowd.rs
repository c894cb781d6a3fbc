//! Many sandboxes on one host.

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, future::join_all, stream};
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    bare::Bare,
    host::{Api, Host, proportional_mb},
};
use crate::{
    Options,
    report::{Row, Target, interleaved, millis},
};

const FEW: usize = 10;
/// How many of the thousand have processes at any time.
const BATCH: usize = 8;

pub async fn at_once(options: &Options, host: &mut Host, bare: &Bare) -> Result<[Row; 3]> {
    let (count, address) = (options.count(100), host.address);
    let containers = (0..count).map(|_| bare.container(&["true"])).collect::<Result<Vec<_>>>()?;
    host.settle().await?;
    let started = Instant::now();
    let running = containers.iter().map(|container| container.begin_run()).collect::<Result<Vec<_>>>()?;
    containers.iter().zip(running).try_for_each(|(container, runc)| container.finish(runc))?;
    let baseline = millis(started) / 1e3;

    host.settle().await?;
    let started = Instant::now();
    let create = async |number| {
        let (mut api, name) = (Api::open(address).await?, format!("crowd-{number}"));
        let id = api.create(&name).await?;
        api.run(&name, &["true"]).await.map(|_| id)
    };
    let answers = join_all((0..count).map(create)).await;
    let corral = millis(started) / 1e3;
    let ids: Vec<_> =
        answers.into_iter().filter_map(|id| id.inspect_err(|error| eprintln!("{error:#}")).ok()).collect();
    host.api = Api::open(address).await?;
    host.settle().await?;
    let each_mb = proportional_mb(&ids)? / ids.len() as f64;
    Ok([
        Row::alone(
            &format!("{count} created at once"),
            "failed",
            (count - ids.len()) as f64,
            Target::AtMost(0.0),
        ),
        Row::new("The same, until all answer a command", "s", [corral, baseline], Target::None)
            .remark(&format!("for {count} of `runc run true`")),
        Row::alone("Memory of each, idle", "MB", each_mb, Target::AtMost(3.0)),
    ])
}

pub async fn suspended(options: &Options) -> Result<[Row; 2]> {
    let counts = [options.count(1000), FEW];
    let mut hosts = [stopped_host(options, counts[0]).await?, stopped_host(options, counts[1]).await?];
    let mut row = async |what: &str, limit: Option<usize>| {
        let path =
            format!("/v1/sandboxes{}", limit.map(|limit| format!("?limit={limit}")).unwrap_or_default());
        let sample = async |side: usize| {
            let (host, started) = (&mut hosts[side], Instant::now());
            host.start().await?;
            let list = host.api.0.stream(&path).await?.collect().await?.to_bytes();
            let taken = millis(started);
            host.stop()?;
            let list: Value = serde_json::from_slice(&list)?;
            let listed = list["sandboxes"].as_array().into_iter().flatten();
            let listed = listed.filter(|sandbox| sandbox["status"] == "suspended").count();
            ensure!(listed == limit.unwrap_or(counts[side]), "{listed} are listed as suspended");
            Ok(taken)
        };
        let medians = interleaved(options.count(31), sample).await?;
        let measure = format!("With {} suspended, start until {what} listed", counts[0]);
        anyhow::Ok(Row::new(&measure, "ms", medians, Target::RatioAtMost(2.0)).remark(&format!("with {FEW}")))
    };
    let rows = [row("all are", None).await?, row(&format!("a page of {FEW} is"), Some(FEW)).await?];

    let (host, last) = (&mut hosts[0], format!("asleep-{}", counts[0] - 1));
    host.start().await?;
    for name in ["asleep-0", &last] {
        host.api.run(name, &["true"]).await?;
        host.api.check_resumed(name).await?;
    }
    Ok(rows)
}

/// A host that has `count` suspended sandboxes, none of which failed.
async fn stopped_host(options: &Options, count: usize) -> Result<Host> {
    let mut host = Host::new(options, "").await?;
    let address = host.address;
    let make = async |number| {
        let (mut api, name) = (Api::open(address).await?, format!("asleep-{number}"));
        api.create(&name).await?;
        api.suspend(&name).await
    };
    stream::iter(0..count).map(make).buffer_unordered(BATCH).try_collect::<()>().await?;
    host.api = Api::open(address).await?;
    host.settle().await?;
    host.stop()?;
    Ok(host)
}
