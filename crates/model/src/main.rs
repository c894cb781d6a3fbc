//! `corral-model [PORT]` serves the scripted model on loopback, and prints its URL.

use std::{error::Error, net::Ipv4Addr};

use tokio::net::TcpListener;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let port = std::env::args().nth(1).map_or(Ok(0), |port| port.parse::<u16>());
    let port = port.map_err(|_| "usage: corral-model [PORT]")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("http://{}", listener.local_addr()?);
    Ok(corral_model::serve(listener).await?)
}
